// Starts the long files first, so that no run ends with one worker busy. vitest knows their times only from a last run.
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const LONG = ['simulation/simulation', 'cli/commands', 'edge-agent/upgrade/upgrades', 'functions/enrolment/revoke'].map(
  (name) => `/test/${name}.test.ts`,
);

function rankOf({ moduleId }: TestSpecification): number {
  const rank = LONG.findIndex((name) => moduleId.endsWith(name));
  return rank < 0 ? LONG.length : rank;
}

export class LongestFirst extends BaseSequencer {
  /** Each project's files stay together: a worker is used again only by the very next file, of its own project. */
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const byProject = (a: TestSpecification, b: TestSpecification) => a.project.name.localeCompare(b.project.name);
    return (await super.sort(files)).sort((a, b) => byProject(a, b) || rankOf(a) - rankOf(b));
  }
}
