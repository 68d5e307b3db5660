import { CommanderError } from 'commander';
import { describe, expect, it } from 'vitest';
import { BENCHMARKS } from '../../bench/benchmarks.ts';
import { readOrders } from '../../bench/command.ts';

function complaintAbout(...args: string[]): string {
  const said: string[] = [];
  expect(() => readOrders(args, BENCHMARKS, (text) => said.push(text))).toThrow(CommanderError);
  return said.join('');
}

describe("the benchmark's command line", () => {
  it("uses the benchmark's usual pool unless told otherwise", () => {
    expect(readOrders(['traffic'], BENCHMARKS, () => {})).toMatchObject({ nodes: 10, json: false, check: false });
    expect(readOrders(['--json', 'failover', '--nodes', '3', '--check'], BENCHMARKS, () => {})).toEqual({
      name: 'failover',
      benchmark: BENCHMARKS.get('failover'),
      nodes: 3,
      json: true,
      check: true,
    });
  });

  it.each([[[]], [['trafic']], [['constructor']]])('lists the benchmarks when given %j', (args) => {
    const complaint = complaintAbout(...args);
    for (const name of BENCHMARKS.keys()) expect(complaint).toMatch(new RegExp(`^${name} `, 'm'));
  });

  it.each(['1', '101', '2.5', 'ten', ''])('refuses a failover with "%s" nodes', (nodes) => {
    expect(complaintAbout('failover', '--nodes', nodes)).toContain(`from 2 to 100, not "${nodes}"`);
  });

  it('sizes the fleet benchmark in clusters, and the others in nodes', () => {
    expect(readOrders(['fleet'], BENCHMARKS, () => {})).toMatchObject({ clusters: 1207 });
    expect(readOrders(['fleet', '--clusters', '50'], BENCHMARKS, () => {})).toMatchObject({ clusters: 50 });
    expect(complaintAbout('fleet', '--nodes', '50')).toContain('--clusters');
    expect(complaintAbout('traffic', '--clusters', '50')).toContain('--nodes');
  });

  it("takes no size for the network's benchmark", () => {
    expect(readOrders(['network', '--check'], BENCHMARKS, () => {})).toMatchObject({ name: 'network', check: true });
    expect(complaintAbout('network', '--nodes', '3')).toContain('has no --nodes');
  });

  it('takes a window for the idle benchmark alone', () => {
    const orders = readOrders(['idle', '--seconds', '90'], BENCHMARKS, () => {});
    expect(orders).toMatchObject({ nodes: 10, seconds: 90 });
    expect(complaintAbout('idle', '--seconds', '5')).toContain('--seconds must be a whole number from 30');
    expect(complaintAbout('traffic', '--seconds', '90')).toContain('has no --seconds');
  });

  it('refuses a misspelt flag, and a second name', () => {
    expect(complaintAbout('traffic', '--chek')).toContain('--check');
    expect(complaintAbout('traffic', 'failover')).toContain('too many arguments');
  });
});
