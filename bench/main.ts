// `npm run bench`. It exits with 1 on a failure or, with --check, a missed target, and with 2 when called wrongly.
import { CommanderError } from 'commander';
import { note, print, printJson } from '../cli/output.ts';
import { DEFAULT_GRACE_SECONDS } from '../lib/protocol/timing.ts';
import type { Result } from './benchmark.ts';
import { BENCHMARKS } from './benchmarks.ts';
import { describeChecks } from './checks.ts';
import { type Orders, readOrders } from './command.ts';
import { withScratchFleet } from './fleet/scratch.ts';
import { describeMachine, thisMachine } from './machine.ts';
import { runProgram } from './program.ts';

async function measure(orders: Orders, signal: AbortSignal): Promise<Result & { readonly shape: object }> {
  if ('clusters' in orders) {
    const { benchmark, clusters } = orders;
    return { shape: { clusters }, ...(await benchmark.run({ clusters, progress: note, signal })) };
  }
  if ('seconds' in orders) {
    const { benchmark, nodes, seconds } = orders;
    return { shape: { nodes, seconds }, ...(await benchmark.run({ nodes, seconds, progress: note, signal })) };
  }
  if (!('nodes' in orders)) return { shape: {}, ...(await orders.benchmark.run({ progress: note, signal })) };
  const shape = { nodes: orders.nodes, graceSeconds: DEFAULT_GRACE_SECONDS };
  const result = await withScratchFleet(
    { name: 'bench', ...shape, env: process.env, progress: note, signal },
    (fleet) => orders.benchmark.run({ fleet, progress: note, signal }),
  );
  return { shape, ...result };
}

async function bench(orders: Orders, signal: AbortSignal): Promise<number> {
  const { name, json, check } = orders;
  const machine = thisMachine();
  const { shape, figures, text, checks } = await measure(orders, signal);
  const met = checks.every((each) => each.met);
  if (json) printJson({ benchmark: name, ...shape, machine, figures, checks, met });
  else print(`\n${text}\n\n${describeChecks(checks)}\n\nMeasured on ${describeMachine(machine)}`);
  return check && !met ? 1 : 0;
}

// What is measured talks only to loopback. With this set, each Node.js process would first parse some 280 certificates.
delete process.env.NODE_EXTRA_CA_CERTS;
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

await runProgram(async (signal) => {
  try {
    const orders = readOrders(process.argv.slice(2), BENCHMARKS, (text) => note(text.trimEnd()));
    return await bench(orders, signal);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? 0 : 2;
  }
});
