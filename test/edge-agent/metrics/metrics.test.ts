import { readFile } from 'node:fs/promises';
import { describe, expect, it } from 'vitest';
import { renderMetrics } from '../../../edge-agent/metrics/metrics.ts';
import { WELL } from './snapshot.ts';

const samplesOf = (text: string): string[] => text.split('\n').filter((line) => /^\w/.test(line));

describe("the agent's metrics", () => {
  it('each have a sample, and a place in the manual', async () => {
    const text = renderMetrics(WELL);
    const declared = [...text.matchAll(/^# TYPE (\w+)/gm)].map(([, name = '']) => name);
    expect(new Set(samplesOf(text).map((line) => /^\w+/.exec(line)?.[0]))).toEqual(new Set(declared));
    const manual = await readFile(new URL('../../../docs/monitoring.md', import.meta.url), 'utf8');
    expect(declared.filter((name) => !manual.includes(`\`${name.replace('rockpool_agent_', '')}\``))).toEqual([]);
  });

  it('give ages in seconds, and a series for each role and verdict', () => {
    expect(samplesOf(renderMetrics(WELL))).toEqual(
      expect.arrayContaining([
        'rockpool_agent_replica_age_seconds 1.5',
        'rockpool_agent_role{role="leader"} 1',
        'rockpool_agent_role{role="alone"} 0',
        'rockpool_agent_doctor_verdict{verdict="yes"} 1',
        'rockpool_agent_doctor_verdict{verdict="no"} 0',
      ]),
    );
  });

  it('leave out what a node that has not enrolled cannot know, rather than say 0', () => {
    const status = { ...WELL.status, pool: undefined, replica: { seq: undefined, fresh: false, ageMs: undefined } };
    const text = renderMetrics({ ...WELL, status, note: {}, reports: undefined, cacheAgeMs: undefined });
    expect(samplesOf(text).filter((line) => /_(role|epoch|age_seconds|won_total|verdict)\b/.test(line))).toEqual([]);
    expect(text).toContain('rockpool_agent_healthy{check="pool"} 0');
  });

  it('keep a name as text', () => {
    expect(renderMetrics({ ...WELL, status: { ...WELL.status, node: 'a"\\\nb' } })).toContain('node="a\\"\\\\\\nb"');
  });
});
