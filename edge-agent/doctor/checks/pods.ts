// Whether the store has the ConfigMaps, Secrets and tokens of every pod.
import { z } from 'zod';
import { type Pod, projectionsOf, type Reference, referencesOf } from '../../../lib/kube/pod-needs.ts';
import type { Evidence } from '../evidence.ts';
import { counted, type Finding, fail, passUnless, Unexaminable, unknown, warn } from '../finding.ts';
import type { Answer, Records } from '../records.ts';
import { READ_AGAIN } from './agent.ts';

/** On a pod that is of no use offline anyway. What it lacks is then only a warning. */
export const NEEDS_UPLINK = 'rockpool.dev/needs-uplink';

const KINDS = { configmaps: 'ConfigMap', secrets: 'Secret' } as const;

const entries = z.record(z.string(), z.string()).nullish();
export const dataSchema = z.object({ data: entries, binaryData: entries });

export function nameOf({ metadata }: Pod): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export async function podsOf(evidence: Evidence): Promise<readonly Pod[]> {
  const { pods } = await evidence.records();
  if (!pods) throw new Unexaminable("The store does not have this node's pods", READ_AGAIN);
  return pods;
}

/** The troubles of every pod. Each summary is to follow the pod's name. */
export async function troublesOfPods(
  evidence: Evidence,
  troublesOf: (pod: Pod, records: Records) => Finding[],
): Promise<Finding[]> {
  const records = await evidence.records();
  return (await podsOf(evidence)).flatMap((pod) =>
    troublesOf(pod, records).map((trouble) => {
      const summary = `Pod ${nameOf(pod)} ${trouble.summary}`;
      const isExcused = pod.metadata.annotations[NEEDS_UPLINK] === 'true';
      return isExcused && trouble.fix ? warn(summary, trouble.fix) : { ...trouble, summary };
    }),
  );
}

/** For an object that a pod cannot start without. */
export function lackOf(what: string, { state }: Answer): Finding[] {
  if (state === 'held') return [];
  if (state === 'absent') return [fail(`needs ${what}, which does not exist`, 'Create it, or take it out of the pod.')];
  const why = state === 'refused' ? 'kubelet was refused' : 'is not in the store';
  return [fail(`needs ${what}, which ${why}`, READ_AGAIN)];
}

function troublesWith({ plural, name, use, optional, keys }: Reference, answer: Answer): Finding[] {
  const what = `${KINDS[plural]} ${name}`;
  if (use === 'pull') {
    // kubelet goes on without one, unless it is set to verify the right to images that are already there.
    const fix = answer.state === 'absent' ? 'Create it, or take it out of imagePullSecrets.' : READ_AGAIN;
    return answer.state === 'held' ? [] : [warn(`names pull ${what}, which is not in the store`, fix)];
  }
  // Optional allows for "not found", and for no other error.
  if (answer.state !== 'held') return optional && answer.state === 'absent' ? [] : lackOf(what, answer);
  const { data, binaryData } = dataSchema.parse(answer.object);
  const held = { ...data, ...(use === 'volume' && binaryData) };
  return (optional ? [] : keys)
    .filter((key) => !Object.hasOwn(held, key))
    .map((key) => fail(`needs the key ${key}, which ${what} lacks`, 'Add the key, or take it out of the pod.'));
}

async function checkReferences(evidence: Evidence, wanted: Reference['plural']): Promise<Finding[]> {
  const named = new Set<string>();
  const troubles = await troublesOfPods(evidence, (pod, records) =>
    referencesOf(pod)
      .filter(({ plural }) => plural === wanted)
      .flatMap((reference) => {
        named.add(`${pod.metadata.namespace}/${reference.name}`);
        return troublesWith(reference, records.answer(wanted, reference.name, pod.metadata.namespace));
      }),
  );
  return passUnless(troubles, `The store answers for the ${counted(named.size, KINDS[wanted])} that pods name`);
}

export const checkConfigMaps = (evidence: Evidence): Promise<Finding[]> => checkReferences(evidence, 'configmaps');
export const checkSecrets = (evidence: Evidence): Promise<Finding[]> => checkReferences(evidence, 'secrets');

export async function checkPods(evidence: Evidence): Promise<Finding[]> {
  const troubles = await troublesOfPods(evidence, ({ spec }, records) => {
    const { runtimeClassName: name, restartPolicy, resourceClaims } = spec;
    const found = name ? lackOf(`RuntimeClass ${name}`, records.answer('runtimeclasses', name)) : [];
    if (restartPolicy === 'Never') {
      const fix = 'Nothing can replace a pod offline. If it must run, give it another restartPolicy.';
      found.push(warn('has restartPolicy Never, so it would stay stopped', fix));
    }
    if (resourceClaims.length > 0) {
      found.push(unknown('claims devices, whose driver may need the API server', 'Try a reboot with no uplink.'));
    }
    return found;
  });
  return passUnless(troubles, `kubelet would start ${counted((await podsOf(evidence)).length, 'pod')}`);
}

export async function checkTokens(evidence: Evidence): Promise<Finding[]> {
  const troubles = await troublesOfPods(evidence, (pod, records) =>
    projectionsOf(pod).flatMap(({ serviceAccountToken: token }) => {
      if (!token?.audience) return [];
      const given = records.hasToken(pod.metadata.uid, token.audience)
        ? `its last token for ${token.audience}, which lasts ${Math.round(token.expirationSeconds / 60)} minutes at most`
        : `a stand-in for its token for ${token.audience}, since no real one is in the store`;
      return warn(`would start with ${given}`, 'See that the pod can work offline without that audience.');
    }),
  );
  return passUnless(troubles, 'Pods need tokens only for the API server, and the agent stands in for those');
}
