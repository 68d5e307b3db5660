// The product's own log lines, as lines of the trace.
import { type Logger, pino } from 'pino';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { world } from './world.ts';

function write(line: string): void {
  const { level: _, msg, ...fields } = JSON.parse(line);
  if (world.current.isAlive) world.note(world.current.name, `${msg} ${describe(fields)}`);
}

export function describe(fields: object): string {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(' ');
}

const traced = pino({ base: undefined, timestamp: false, serializers: { err: messageOf } }, { write });
const silent = pino({ level: 'silent' }, { write });

export const logger = (): Logger => (world.trace ? traced : silent);
