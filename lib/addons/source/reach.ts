// Proves that whatever users give a parameter, it stays data. Each use must be in a listed place, and each use that
// can travel on, as a variable or a file, is followed into every container of the release.
import { randomUUID } from 'node:crypto';
import { parseDocument, visit } from 'yaml';
import { z } from 'zod';
import type { Declaration, Hole, Reference } from '../../protocol/releases/addon.ts';
import { valueAt } from '../../protocol/releases/json.ts';
import type { Manifest } from '../../protocol/releases/manifest.ts';
import { lookUp } from '../../runtime/records.ts';
import {
  type Container,
  containersOf,
  dangerOfFile,
  dangerOfVariable,
  filesFrom,
  variablesFrom,
} from './containers.ts';
import type { Draft } from './draft.ts';
import { referencesOf } from './holes.ts';
import type { Mistakes } from './mistakes.ts';
import { isKubernetesNamespace } from './namespaces.ts';
import { PLACES_IN_WORDS, placeAt } from './places.ts';

const SCRIPT_NAME = /\.(sh|bash|py|pl|rb|[cm]?js|lua|php|ps1)$/i;

interface Use {
  readonly manifest: Manifest;
  readonly hole: Hole;
  readonly reference: Reference;
  /** Whether users write the text themselves, and do not pick a number or one of the author's choices. */
  readonly isFree: boolean;
}

const isFreeText = (declaration: Declaration): boolean => declaration.type === 'string' && !declaration.enum;

/** Whether the quoted text is a whole value of a JSON or YAML document. It then cannot end early, whatever it holds. */
function isWholeValueInDocument({ hole, reference }: Use): boolean {
  if (reference.filter !== 'json' || !/\.(json|ya?ml)$/.test(String(hole.path.at(-1)))) return false;
  const mark = randomUUID();
  const pieces = hole.parts.map((part) => (typeof part === 'string' ? part : part === reference ? `"${mark}"` : '0'));
  const document = parseDocument(pieces.join(''), { logLevel: 'silent' });
  let isWhole = false;
  visit(document, {
    Scalar: (role, { value }) => {
      isWhole ||= role !== 'key' && value === mark;
    },
  });
  return isWhole && document.errors.length === 0;
}

function variableFault({ manifest, hole, reference, isFree }: Use): string | undefined {
  if (isFree && hole.parts.length > 1) return 'is free text, so it must be the whole value of its variable';
  const before = hole.parts.slice(0, hole.parts.indexOf(reference)).filter((part) => typeof part === 'string');
  if (/\$(\([^)]*)?$/.test(before.join(''))) return 'would choose which variable is expanded here';
  const name = valueAt(manifest, [...hole.path.slice(0, -1), 'name']);
  const danger = dangerOfVariable({ workload: manifest, path: hole.path.slice(0, -3) }, String(name));
  return danger && `would reach ${danger}`;
}

function dataFault(use: Use, containers: readonly Container[]): string | undefined {
  const { manifest, hole, isFree } = use;
  const data = { holder: manifest, key: String(hole.path.at(-1)) };
  if ((manifest.type ?? 'Opaque') !== 'Opaque') return 'cannot stand in a Secret of a type that Kubernetes acts on';
  if (SCRIPT_NAME.test(data.key) || /^\s*#!/.test(String(hole.parts[0]))) return 'would be part of a script';
  const isQuoted = isFree && isWholeValueInDocument(use);
  if (isFree && hole.parts.length > 1 && !isQuoted) {
    return (
      'is free text, and could rewrite the text around it. Give it a key of its own, or an enum, ' +
      'or make it a whole value in a .json or .yaml key, with "| json"'
    );
  }
  let isReceived = false;
  for (const container of containers) {
    if (container.workload.metadata.namespace !== manifest.metadata.namespace) continue;
    const [variables, files] = [variablesFrom(container, data), filesFrom(container, data)];
    const danger = [
      ...variables.map((name) => dangerOfVariable(container, name)),
      ...(isFree && !isQuoted ? files.map((file) => dangerOfFile(container, file)) : []),
    ].find(Boolean);
    if (danger) return `would reach ${danger}`;
    isReceived ||= variables.length + files.length > 0;
  }
  // Such as aws-auth, which is RBAC by another name.
  if (isReceived || !isKubernetesNamespace(manifest.metadata.namespace)) return undefined;
  return `is in ${manifest.metadata.namespace}, and no pod of the release reads it. The cluster itself might`;
}

function faultOf(use: Use, containers: readonly Container[]): string | undefined {
  const { manifest, hole, isFree } = use;
  switch (placeAt(manifest, hole.path)) {
    case 'amount':
      return isFree ? 'is free text, and this is an amount. Declare it as an integer or a quantity' : undefined;
    case 'variable':
      return variableFault(use);
    case 'data':
      return dataFault(use, containers);
    case undefined:
      return (
        `cannot stand in ${z.core.toDotPath(hole.path)}, as the cluster's users set it. ` +
        `They may reach only ${PLACES_IN_WORDS}. Declare it under "values" to let the operator set it`
      );
  }
}

export function checkReach(drafts: readonly Draft[], mistakes: Mistakes): void {
  const containers = drafts.flatMap(({ objects }) => objects.flatMap(({ manifest }) => containersOf(manifest)));
  for (const { file, objects } of drafts) {
    for (const { manifest, holes, placeOf } of objects) {
      for (const hole of holes) {
        for (const reference of referencesOf(hole).filter(({ scope }) => scope === 'parameters')) {
          const declaration = lookUp(file.value.parameters, reference.name);
          const isFree = declaration !== undefined && isFreeText(declaration);
          const fault = faultOf({ manifest, hole, reference, isFree }, containers);
          const place = fault && placeOf(hole.path, `parameters.${reference.name}`);
          if (place) mistakes.add(place, `parameter "${reference.name}" ${fault}`);
        }
      }
    }
  }
}
