import { mkdir, writeFile } from 'node:fs/promises';
import { Command } from 'commander';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { type FleetOptions, forFleet } from '../../cli/options.ts';
import { DEFAULT_DEV_DIR, layoutOf } from '../../local/fleet/layout.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

function fleetOf(...args: string[]): string {
  const command = forFleet(new Command(), 'a command').exitOverride();
  command.configureOutput({ writeErr: () => {} }).action(() => {});
  const { dir, fleet } = command.parse(args, { from: 'user' }).opts<FleetOptions>();
  return fleet ?? dir;
}

describe('with ROCKPOOL_FLEET set', () => {
  const before = process.cwd();
  beforeEach(async () => {
    vi.stubEnv('ROCKPOOL_FLEET', 'Shops');
    process.chdir(await scratchFolder());
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    process.chdir(before);
  });

  test('a command goes to that stack, unless an option names a fleet', () => {
    expect([fleetOf(), fleetOf('--fleet', 'Other'), fleetOf('--dir', 'mine')]).toEqual(['Shops', 'Other', 'mine']);
  });

  test('a dev fleet in the default folder makes an option necessary', async () => {
    await mkdir(DEFAULT_DEV_DIR, { recursive: true });
    await writeFile(layoutOf(DEFAULT_DEV_DIR).control, '{}');
    expect(() => fleetOf()).toThrow('Choose with --fleet Shops or --dir .rockpool/dev');
    expect([fleetOf('--fleet', 'Shops'), fleetOf('--dir', DEFAULT_DEV_DIR)]).toEqual(['Shops', DEFAULT_DEV_DIR]);
  });
});
