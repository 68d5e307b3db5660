// A fleet's saved shape and ports, and the claim that keeps two runs out of one folder.
import { createHash, randomBytes } from 'node:crypto';
import { mkdir, readdir, realpath, rm, writeFile } from 'node:fs/promises';
import { z } from 'zod';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { isHeldBy, PortClaim, requireFree } from '../cluster/ports.ts';
import { layoutOf } from './layout.ts';
import { membersOf, newShape, requireSameShape, type Shape, shapeSchema } from './shape.ts';

const port = z.int().min(1).max(65_535);

const nodePlanSchema = z.object({
  name: z.string(),
  number: z.int(),
  pool: z.string(),
  /** A fleet that was made before agents had metrics has no port for them. */
  ports: z.object({ agent: port, lan: port, uplink: port, metrics: port.optional() }),
});
export type NodePlan = z.infer<typeof nodePlanSchema>;

const planSchema = z.object({
  /** Tells this fleet's objects from others' in a cluster or an AWS account that is shared. */
  id: z.string(),
  /** Until a first start has succeeded there is no state worth resuming. */
  established: z.boolean(),
  shape: shapeSchema,
  anchors: z.array(port),
  ports: z.object({ etcd: port, etcdPeer: port, apiServer: port, cloud: port, broker: port }),
  nodes: z.array(nodePlanSchema),
});
export type Plan = z.infer<typeof planSchema>;

export async function readPlan(dir: string): Promise<Plan | undefined> {
  const path = layoutOf(dir).plan;
  const file = await readIfPresent(path).catch((error: unknown) => {
    throw new InputError(`Cannot use ${dir} for a dev fleet: ${messageOf(error)}. Choose another --dir.`);
  });
  try {
    return file && planSchema.parse(JSON.parse(file.toString()));
  } catch {
    throw new InputError(`${path} is damaged, or is not a dev fleet's. Remove the folder, or choose another --dir.`);
  }
}

export function savePlan(dir: string, plan: Plan): Promise<void> {
  return writeAtomically(layoutOf(dir).plan, JSON.stringify(plan, undefined, 2));
}

async function ownerOf(dir: string): Promise<string> {
  return createHash('sha256')
    .update(await realpath(dir))
    .digest('hex');
}

export async function isRunning(dir: string, { anchors: [anchor] }: Plan): Promise<boolean> {
  return anchor !== undefined && isHeldBy(anchor, await ownerOf(dir));
}

function alreadyRunning(dir: string): InputError {
  return new InputError(
    `A dev fleet is already running in ${dir}. Stop it with "rockpool dev down", or choose another --dir.`,
  );
}

async function draw(shape: Shape, claim: PortClaim, id = randomBytes(4).toString('hex')): Promise<Plan> {
  const take = (): Promise<number> => claim.take();
  const ports = {
    etcd: await take(),
    etcdPeer: await take(),
    apiServer: await take(),
    cloud: await take(),
    broker: await take(),
  };
  const nodes: NodePlan[] = [];
  for (const member of membersOf(shape)) {
    const own = { agent: await take(), lan: await take(), uplink: await take(), metrics: await take() };
    nodes.push({ ...member, ports: own });
  }
  return { id, established: false, shape, anchors: claim.anchors, ports, nodes };
}

async function create(dir: string, shape: Shape, claim: PortClaim): Promise<Plan> {
  if ((await readdir(dir)).length > 0) {
    throw new InputError(`${dir} is not empty, and is not a dev fleet's folder. Choose a new or empty one with --dir.`);
  }
  const plan = await draw(shape, claim);
  await writeFile(layoutOf(dir).plan, JSON.stringify(plan), { flag: 'wx', mode: 0o600 }).catch((error: unknown) => {
    throw codeOf(error) === 'EEXIST' ? alreadyRunning(dir) : error;
  });
  return plan;
}

async function resume(dir: string, saved: Plan, claim: PortClaim): Promise<Plan> {
  try {
    for (const anchor of saved.anchors) await claim.hold(anchor);
    for (const [name, number] of Object.entries(saved.ports)) await requireFree(number, `the fleet's ${name} port`);
    for (const { name, ports } of saved.nodes) {
      for (const [use, number] of Object.entries(ports)) await requireFree(number, `the ${use} port of ${name}`);
    }
    return saved;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (claim.anchors.length === 0 && (await isRunning(dir, saved))) throw alreadyRunning(dir);
    throw new InputError(`${error.message} The fleet in ${dir} keeps its ports, so others need a new --dir.`);
  }
}

/** Starts over after a first start that failed, whose flags may have been the reason. Only the logs are kept. */
async function redraw(dir: string, failed: Plan, shape: Shape, claim: PortClaim): Promise<Plan> {
  for (const anchor of failed.anchors.slice(0, 1)) {
    await claim.hold(anchor).catch(async () => {
      if (await isRunning(dir, failed)) throw alreadyRunning(dir);
    });
  }
  const { cluster, cloud, nodes } = layoutOf(dir);
  for (const folder of [cluster, cloud, nodes]) await rm(folder, { recursive: true, force: true });
  const plan = await draw(shape, claim, failed.id);
  await savePlan(dir, plan);
  return plan;
}

/** Makes the folder this process's own, for as long as the claim is held. */
export async function claimFolder(dir: string, wanted: Partial<Shape>): Promise<{ plan: Plan; claim: PortClaim }> {
  const saved = await readPlan(dir);
  if (saved && (await isRunning(dir, saved))) throw alreadyRunning(dir);
  if (saved?.established) requireSameShape(wanted, saved.shape, dir);
  const shape = saved?.established ? saved.shape : newShape(wanted);
  await mkdir(dir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new InputError(`Cannot make the folder ${dir}: ${messageOf(error)}. Choose another --dir.`);
  });
  const claim = new PortClaim(await ownerOf(dir));
  try {
    if (!saved) return { claim, plan: await create(dir, shape, claim) };
    return { claim, plan: await (saved.established ? resume(dir, saved, claim) : redraw(dir, saved, shape, claim)) };
  } catch (error) {
    await claim[Symbol.asyncDispose]();
    throw error;
  }
}
