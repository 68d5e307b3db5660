// Reads files of manifests, remembers where each value stands, and finds what no API server would accept.
import { basename } from 'node:path';
import { z } from 'zod';
import { isJsonObject, jsonText, type Path, valueAt } from '../../protocol/releases/json.ts';
import { identityOf, isManifest, type Manifest } from '../../protocol/releases/manifest.ts';
import { childOf, locate, plainValueOf, type Written } from '../../runtime/user-document.ts';
import { linesOf } from '../../runtime/user-file.ts';
import { DocumentError } from '../../runtime/user-syntax.ts';
import { readUserText } from '../../runtime/user-text.ts';
import { forEachScalar, holdsOnlyText } from '../kinds.ts';
import { asYamlStream, parseAsKubectl } from './kubectl-yaml.ts';
import type { Mistakes } from './mistakes.ts';

const MAX_FILE_MEGABYTES = 16;
/** The API server's limit on a request. */
const MAX_OBJECT_BYTES = 3 * 1024 * 1024;
const SERVER_FIELDS = ['uid', 'resourceVersion', 'managedFields', 'deletionTimestamp'];

export interface SourceObject {
  readonly manifest: Manifest;
  /** The file and line of a value, or of the whole object. In a value of many lines, `excerpt` picks the line. */
  placeOf(path?: Path, excerpt?: string): string;
}

/** Opens `kind: List` and plain lists. The items of a `PodList` and the like take their type from it. */
function itemsOf(document: Written): Written[] {
  if (document.kind === 'list') return document.items.flatMap(itemsOf);
  const [kind, apiVersion, items] = ['kind', 'apiVersion', 'items'].map((key) => childOf(document, key));
  if (kind?.kind !== 'scalar' || !kind.text.endsWith('List') || !items || items.kind === 'map') return [document];
  return (items.kind === 'list' ? items.items : []).flatMap((item) => {
    if (item.kind !== 'map' || item.entries.has('kind') || !apiVersion || kind.text === 'List') return itemsOf(item);
    const type = { apiVersion, kind: { ...kind, value: kind.text.slice(0, -'List'.length) } };
    return [{ ...item, entries: new Map([...Object.entries(type), ...item.entries]) }];
  });
}

/** Says why a document is no object, if it is none. */
function identityFault(value: unknown, file: string): readonly [Path, string] | undefined {
  if (/^(kustomization|Chart)\./.test(basename(file))) {
    return [[], 'Rockpool runs neither Kustomize nor Helm. Put their output here instead'];
  }
  if (!isJsonObject(value))
    return [[], 'this is not a Kubernetes object, which has an apiVersion, a kind and metadata'];
  for (const path of [['apiVersion'], ['kind'], ['metadata', 'name']]) {
    const field = valueAt(value, path) ?? '';
    if (field === '') return [path, `${path.join('.')} is missing. Every object needs it`];
    if (typeof field !== 'string') return [path, `${path.join('.')} must be text. Put it in quotes`];
    if (/[\s%]/.test(field) || (path[0] !== 'apiVersion' && /\/|^\.\.?$/.test(field))) {
      return [path, `${JSON.stringify(field)} cannot be an object's ${path.join('.')}`];
    }
  }
  const isBuiltIn = !String(value.apiVersion).includes('.');
  if (!(isBuiltIn ? /^[A-Z][A-Za-z0-9]*$/ : /^[A-Za-z][-A-Za-z0-9]*$/).test(String(value.kind))) {
    return [['kind'], `${JSON.stringify(value.kind)} is not a kind. Spell it as Kubernetes does, such as ConfigMap`];
  }
  const path = ['metadata', 'namespace'];
  const namespace = valueAt(value, path) ?? '';
  if (typeof namespace === 'string' && /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/.test(namespace)) return undefined;
  return [path, 'metadata.namespace must be text, of up to 63 lower-case letters, digits or "-"'];
}

function checkContent({ manifest, placeOf }: SourceObject, mistakes: Mistakes): void {
  // A resourceVersion of "0" stands for none.
  for (const field of SERVER_FIELDS.filter((name) => manifest.metadata[name] && manifest.metadata[name] !== '0')) {
    mistakes.add(
      placeOf(['metadata', field]),
      `metadata.${field} belongs to the cluster that this came from. Remove it`,
    );
  }
  if (Buffer.byteLength(jsonText(manifest)) > MAX_OBJECT_BYTES) {
    mistakes.add(placeOf(), `${identityOf(manifest)} is over the API server's limit of 3 MB. Split it`);
  }
  forEachScalar(manifest, (value, path) => {
    if (typeof value === 'string' || value === null || !holdsOnlyText(manifest, path)) return;
    const type = typeof value === 'boolean' ? 'true or false' : 'a number';
    mistakes.add(
      placeOf(path),
      `${z.core.toDotPath(path)} must be text, and YAML reads it as ${type}. Put it in quotes`,
    );
  });
}

/** `namespace:` with no value means none. */
function withoutEmptyNamespace(value: unknown): unknown {
  if (!isJsonObject(value) || !isJsonObject(value.metadata) || value.metadata.namespace) return value;
  const { namespace: _, ...metadata } = value.metadata;
  return { ...value, metadata };
}

export async function readManifests(file: string, mistakes: Mistakes): Promise<SourceObject[]> {
  const text = asYamlStream((await mistakes.during(readUserText(file, MAX_FILE_MEGABYTES))) ?? '');
  const lineAt = linesOf(text);
  const objects: SourceObject[] = [];
  for (const document of parseAsKubectl(text)) {
    if (document instanceof DocumentError) {
      const isPlaceholder = text.startsWith('${rockpool.', document.offset - 1);
      const message = isPlaceholder ? 'inside { } or [ ], a placeholder needs quotes around it' : document.message;
      mistakes.add(`${file}:${lineAt(document.offset)}`, message);
      continue;
    }
    for (const item of itemsOf(document)) {
      const placeOf = (path: Path = [], excerpt = ''): string => {
        const { offset } = locate(item, path).at;
        return `${file}:${lineAt(Math.max(offset, text.indexOf(excerpt, offset)))}`;
      };
      const value = plainValueOf(item);
      const fault = identityFault(value, file);
      const manifest = withoutEmptyNamespace(value);
      if (fault) mistakes.add(placeOf(fault[0]), fault[1]);
      else if (isManifest(manifest)) objects.push({ manifest, placeOf });
    }
  }
  for (const object of objects) checkContent(object, mistakes);
  return objects;
}
