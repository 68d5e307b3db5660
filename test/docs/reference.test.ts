// Keeps docs/reference.md equal to the source. Its table of commands is generated: `-u` writes it anew.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createProgram } from '../../cli/program.ts';
import { configSchema } from '../../edge-agent/host/config.ts';
import { routes } from '../../functions/operator/routes.ts';
import { EVENT_TYPES } from '../../lib/operator/event-types.ts';
import { leavesOf, pathOf } from '../cli/command-lines.ts';
import { codeSpansIn, REPOSITORY, read, sectionIn } from './pages.ts';

const PAGE = 'docs/reference.md';
const page = read(PAGE);

const sectionOf = (heading: string): string => sectionIn(page, heading);

/** What each cell of a section's tables has in backticks. */
function rowsOf(heading: string): string[][][] {
  const rows = sectionOf(heading).match(/^\| `.*/gm) ?? [];
  return rows.map((row) =>
    row
      .split('|')
      .slice(1)
      .map((cell) => cell.split('`').filter((_, index) => index % 2 === 1)),
  );
}

function commandRow(command: Command): string {
  const usage = `${pathOf(command)} ${command.usage()}`.replace(/^rockpool | \[options\]/g, '');
  const options = command.options.filter(({ hidden }) => !hidden).map(({ long }) => `\`${long}\``);
  return `| \`${usage}\` | ${command.description()} | ${options.join(' ')} |\n`;
}

test('lists every command with its options', async () => {
  const rows = leavesOf(createProgram()).map(commandRow).join('');
  const table = `| command | does | options |\n| --- | --- | --- |\n${rows}\n`;
  const [before, after] = page.split(/(?<=<!-- Generated.*-->\n\n)[\s\S]*?(?=^## )/m);
  await expect(`${before}${table}${after}`).toMatchFileSnapshot(join(REPOSITORY, PAGE));
});

function settingsIn(schema: z.core.JSONSchema._JSONSchema, path: readonly string[] = []): string[][] {
  return typeof schema === 'object' && schema.properties
    ? Object.entries(schema.properties).flatMap(([key, inner]) => settingsIn(inner, [...path, key]))
    : [[...path]];
}

test("lists the agent's settings with their defaults", () => {
  const [schema, url, given] = [configSchema('/folder'), 'https://given', '/given'];
  const least = schema.parse({
    node: 'given',
    apiServer: { url, caFile: given, exec: { command: given } },
    cloud: { url },
    staticPods: { folder: given },
  });
  const actual = settingsIn(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })).map((path) => {
    const value = String(path.reduce<unknown>((at, key) => Object(at)[key], least) ?? '');
    return [path.join('.'), value.endsWith('given') ? '' : value.replace('/folder/', '')];
  });

  // In "`lan.host`, `.port`", the second stands beside the first.
  const stated = rowsOf("The agent's settings").flatMap(([names = [], defaults = []]) =>
    names.map((name, index) => [index ? names[0]?.replace(/\.\w+$/, name) : name, defaults[index] ?? '']),
  );
  expect(Object.fromEntries(stated)).toEqual(Object.fromEntries(actual));
});

const source = ['cli', 'cluster-agent', 'edge-agent', 'functions', 'lib', 'local']
  .flatMap((folder) =>
    readdirSync(join(REPOSITORY, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
  )
  .filter((path) => path.endsWith('.ts'))
  .map(read)
  .join('\n');

test('lists the labels, annotations and taints of the source, and no others', () => {
  const namesIn = (text: string) => new Set(text.match(/(?<=rockpool\.dev\/)[a-zA-Z][a-z\d-]*/g));
  // The labels of owners are put together at run time.
  const owners = source.match(/(?<=_OWNER = '|owner: ')[a-z]+/g) ?? [];
  expect(namesIn(sectionOf('Labels'))).toEqual(new Set([...namesIn(source), ...owners]));
});

test("the page on OpenYurt lists each of OpenYurt's names that the source has, and no other as working", () => {
  const namesIn = (text = '') => new Set(text.match(/[a-z.]*openyurt\.io\/[\w-]+/g));
  const working = sectionIn(read('docs/openyurt.md'), 'Names that work');
  expect(namesIn(working)).toEqual(namesIn(source));
});

test('lists every type of event', () => {
  expect(new Set(rowsOf('Events').flatMap(([types = []]) => types))).toEqual(new Set(EVENT_TYPES));
});

test('the page on the operator API lists every route, and no other', () => {
  const actual = Object.entries(routes).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method} ${path.replace(/:\w+/g, '*')}`),
  );
  const stated = codeSpansIn(read('docs/api.md')).filter((span) => /^[A-Z]+ \//.test(span));
  expect(stated.map((route) => route.replace(/(?<=\/)[A-Z]+/g, '*')).sort()).toEqual(actual.sort());
});
