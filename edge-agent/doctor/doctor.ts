// Carries out `rockpool doctor`.
import { resolve } from 'node:path';
import type { DoctorVerdict } from '../../lib/protocol/notes/doctor.ts';
import { printable, printableLine } from '../../lib/runtime/terminal.ts';
import { thisHost } from '../install/host.ts';
import { devNodeConfig } from './dev-node.ts';
import { gather } from './evidence.ts';
import { examine } from './examine.ts';
import { sectionOf } from './finding.ts';
import { reportOf } from './report.ts';

export interface DoctorOptions {
  readonly config: string;
  readonly dir?: string;
  readonly node?: string;
  readonly json?: boolean;
  readonly bundle?: string | true;
  readonly note?: boolean;
}

function jsonOf(value: object): string {
  return printable(JSON.stringify(value, undefined, 2));
}

export async function doctor({ config, dir, node, json, bundle, note }: DoctorOptions): Promise<DoctorVerdict> {
  const configFile = (dir ?? node) === undefined ? config : await devNodeConfig(dir ?? '.rockpool/dev', node);
  const evidence = gather(thisHost(), resolve(configFile));
  const diagnosis = await examine(evidence, note ? 'decisive' : 'all');
  process.stdout.write(`${note ? jsonOf(sectionOf(diagnosis)) : json ? jsonOf(diagnosis) : reportOf(diagnosis)}\n`);
  if (bundle !== undefined) {
    const { writeBundle } = await import('./bundle/bundle.ts');
    const { path, warning } = await writeBundle(evidence, diagnosis, bundle === true ? undefined : bundle);
    process.stderr.write(
      `${printableLine(`Wrote ${path}. It has names, addresses and logs, so look before you send it.`)}\n`,
    );
    if (warning) process.stderr.write(`${printableLine(warning)}\n`);
  }
  return diagnosis.verdict;
}
