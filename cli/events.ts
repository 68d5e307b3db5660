// `rockpool events`: the timeline of an outage or a rollout.
import { Command, InvalidArgumentError, Option } from 'commander';
import { eventPlace, eventText } from '../lib/operator/event-text.ts';
import { EVENT_TYPES } from '../lib/operator/event-types.ts';
import type { TimelineEvent } from '../lib/operator/timeline.ts';
import { parseDuration } from '../lib/runtime/duration.ts';
import { connect } from './fleet.ts';
import { count, forFleet, list, nonEmpty } from './options.ts';
import { age, note, print, printJson, table } from './output.ts';
import { findPlace, type PlaceOptions, withPlace } from './place.ts';

interface EventsOptions extends PlaceOptions {
  readonly type?: readonly string[];
  readonly rollout?: number;
  readonly since?: string;
  readonly until?: string;
  readonly limit: number;
  readonly watch?: boolean;
  readonly json?: boolean;
}

/** A time with no zone is refused, since the operator, the site and the cloud may each be in another. */
function instant(text: string): string {
  const ago = parseDuration(text);
  const [, day] = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  // `Date` would take 30 February for 2 March.
  const isDay = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  const time = ago === undefined ? (isDay ? Date.parse(text) : Number.NaN) : Math.max(0, Date.now() - ago * 1000);
  if (!Number.isNaN(time)) return new Date(time).toISOString();
  throw new InvalidArgumentError('Write how long ago, such as 90m or 7d, or 2026-03-01, or 2026-03-01T09:30Z.');
}

/** A word stands for every type that has it, so `node` is all of a node's and `dark` is PoolDark. */
function types(text: string, earlier: readonly string[] = []): string[] {
  const matched = list(nonEmpty(text)).flatMap((word) => {
    const found = EVENT_TYPES.filter((type) => type.toLowerCase().includes(word.toLowerCase()));
    if (found.length > 0) return found;
    throw new InvalidArgumentError(`No type has "${word}" in it. The types are ${EVENT_TYPES.join(', ')}.`);
  });
  return [...new Set([...earlier, ...matched])];
}

/** For each type that ends a spell of trouble, the type that began it. */
const BEGUN_BY = new Map([
  ['PoolReturned', 'PoolDark'],
  ['RolloutResumed', 'RolloutPaused'],
  ['RolloutCompleted', 'RolloutStarted'],
]);

/** Tells events in order, and remembers enough to say how long an outage or a rollout took. */
export class Narrator {
  readonly #began = new Map<string, string>();

  row(event: TimelineEvent): string[] {
    const { time, type } = event;
    const place = eventPlace(event);
    const opening = `${BEGUN_BY.get(type)} ${place}`;
    const began = this.#began.get(opening);
    this.#began.delete(opening);
    if ([...BEGUN_BY.values()].includes(type)) this.#began.set(`${type} ${place}`, time);
    const after = began ? `, after ${age(began, Date.parse(time))}` : '';
    return [time.replace(/\.\d+/, ''), place, type, eventText(event) + after];
  }
}

const HEADER = ['TIME', 'WHERE', 'EVENT', 'WHAT HAPPENED'];

/** Columns only ever widen, so that lines which are printed apart still line up. */
function streamedTable(least: readonly number[]): (rows: readonly string[][]) => string {
  let widths = HEADER.map((_, at) => least[at] ?? 0);
  return (rows) => {
    widths = widths.map((width, at) => rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), width));
    const ruler = widths.map((width) => '-'.repeat(width));
    return table(ruler, rows).replace(/^.*\n/, '');
  };
}

async function showEvents(given: string | undefined, options: EventsOptions): Promise<void> {
  const { EventFollower, RETENTION_DAYS, readEvents } = await import('../lib/operator/timeline.ts');
  using operator = await connect(options);
  const { type, rollout, since, until, limit } = options;
  const filter = { ...(await findPlace(operator, given, options)), types: type, rollout, since, until, limit };
  const narrator = new Narrator();
  if (!options.watch) {
    const read = await readEvents(operator, { ...filter, limit: limit + 1 });
    const events = read.slice(-limit);
    const rows = events.map((event) => narrator.row(event));
    if (options.json) printJson(events);
    else if (rows.length > 0) print(table(HEADER, rows));
    else note(`No event matches. Events are kept for ${RETENTION_DAYS} days.`);
    if (read.length > limit) note(`These are the last ${limit}. For earlier ones, raise --limit or give --until.`);
    return;
  }

  const { OutageNotes, watch, whileRead } = await import('./watch.ts');
  const [follower, outage] = [new EventFollower(filter), new OutageNotes(note)];
  const lines = streamedTable([0, 0, Math.max(...(type ?? EVENT_TYPES).map(({ length }) => length))]);
  note('Watching. Ctrl-C stops.');
  using scope = whileRead();
  await watch(
    {
      connect: () => connect(options),
      async read(client) {
        const events = await follower.read(client);
        outage.worked();
        if (options.json) for (const event of events) print(JSON.stringify(event));
        else if (events.length > 0) print(lines(events.map((event) => narrator.row(event))));
      },
      failed: (message) => outage.failed(message),
    },
    scope.signal,
  );
}

export function eventsCommand(): Command {
  const rollout = new Option('--rollout <sequence>', 'only the rollout of this version list').argParser(count);
  const until = new Option('--until <time>', 'up to then').argParser(instant).conflicts('watch');
  const command = forFleet(
    new Command('events'),
    'show what has happened, oldest first',
    'events shops/shop-17 --since 12h',
    'events --type dark,returned --watch',
    'events --rollout 4 --json',
  );
  return withPlace(command)
    .option('--type <words>', 'only the types that have one of these in their name, such as PoolDark or node', types)
    .addOption(rollout.conflicts(['cluster', 'pool', 'node']))
    .option('--since <time>', 'from then: 90m, 7d, 2026-03-01 or 2026-03-01T09:30Z', instant)
    .addOption(until)
    .option('--limit <count>', 'only the last so many', count, 100)
    .option('-w, --watch', 'then print each new one, until interrupted')
    .option('--json', 'print JSON: a list, or with --watch one event a line')
    .hook('preAction', () => {
      const { since, until } = command.opts<EventsOptions>();
      if (since && until && since > until) command.error('error: --since is later than --until.');
    })
    .action(showEvents);
}
