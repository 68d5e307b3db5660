// Whether the runtime has every image, and kubelet would use it without asking a registry.
import { imagesOf } from '../../../lib/kube/pod-needs.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import type { Runtime } from '../../host/images.ts';
import type { Evidence } from '../evidence.ts';
import { counted, type Finding, fail, passUnless, unknown } from '../finding.ts';
import { podsOf, troublesOfPods } from './pods.ts';

const PULL =
  'While the node is online, run "crictl pull IMAGE". Or bring it as a file: "ctr -n k8s.io images import FILE".';
const POLICY = 'Set imagePullPolicy: IfNotPresent. Always is the default for an image with the tag "latest", or none.';

async function troublesOfSandbox(runtime: Runtime): Promise<Finding[]> {
  const image = await runtime.sandboxImage();
  if (image === undefined) {
    const fix = "Pull the pause image that the runtime's configuration names, and see that it is pinned.";
    return [unknown('The runtime does not say which sandbox image it uses, and has pinned none', fix)];
  }
  return (await runtime.has(image)) ? [] : [fail(`The sandbox image ${image} is missing, so no pod would start`, PULL)];
}

export async function checkImages(evidence: Evidence): Promise<Finding[]> {
  const names = new Set((await podsOf(evidence)).flatMap(imagesOf).map(({ name }) => name));
  const [runtime, devNode] = [await evidence.runtime(), await evidence.devNode()];
  const missing = new Set<string>();
  const troubles: Finding[] = [];
  try {
    if (!devNode) troubles.push(...(await troublesOfSandbox(runtime)));
    for (const name of names) if (!(await runtime.has(name))) missing.add(name);
  } catch (error) {
    troubles.push(unknown('The runtime did not say which images it has', `See that it runs (${messageOf(error)}).`));
  }
  const pull = devNode ? `Add it to ${devNode.imagesFile}, which stands in for a runtime.` : PULL;
  const ofPods = await troublesOfPods(evidence, (pod) =>
    imagesOf(pod).flatMap(({ name, isAlwaysPulled }) => [
      ...(missing.has(name) ? [fail(`needs image ${name}, which is not on this node`, pull)] : []),
      ...(isAlwaysPulled ? [fail(`has imagePullPolicy Always for ${name}, so it needs the registry`, POLICY)] : []),
    ]),
  );
  const images = counted(names.size, 'image');
  const summary = devNode
    ? `The stand-in kubelet lists the pods' ${images} as pulled. There is no real runtime`
    : `The runtime has the pods' ${images}, and the sandbox image`;
  return passUnless([...troubles, ...ofPods], summary);
}
