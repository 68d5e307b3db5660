// What an operator declares about a pool's part in the network.
import { z } from 'zod';
import { describeIssues, InputError } from '../../runtime/errors.ts';
import { MAX_POOL_SIZE, nodeNameSchema } from '../names.ts';
import { addressSchema, cidrSchema, isWithin } from './ranges.ts';

/** Every gateway in a map keeps its tunnels warm, which costs a metered link something. Two are usual. */
export const MAX_GATEWAYS = 4;
export const MAX_RANGES_PER_NODE = 4;

/** `vxlan` is for any CNI that uses kube-proxy. With `bridge`, Rockpool configures the standard bridge plugin itself. */
export const CNI_CHOICES = ['auto', 'vxlan', 'ovn', 'bridge'] as const;

export const mtuSchema = z.int().min(1280).max(9000);

function byNode<T>(value: z.ZodType<T>, most: number) {
  return z
    .record(nodeNameSchema, value)
    .refine((given) => Object.keys(given).length <= most, { error: `at most ${most} nodes may be named` });
}

const UNDIALABLE = ['0.0.0.0/8', '127.0.0.0/8', '224.0.0.0/3'];

const isPublicAddress = (text: string): boolean =>
  text === 'auto' || (addressSchema.safeParse(text).success && !isWithin(text, UNDIALABLE));
const NOT_PUBLIC = 'must be "auto", or an IPv4 address that other pools can dial, such as 203.0.113.7';

const nodeRangesSchema = z.array(cidrSchema).refine((ranges) => ranges.length <= MAX_RANGES_PER_NODE, {
  error: `a node has at most ${MAX_RANGES_PER_NODE} ranges`,
});

export const networkSettingsSchema = z.object({
  enabled: z.boolean(),
  /** Ranked. With none, the cloud chooses two. */
  gateways: z
    .array(nodeNameSchema)
    .max(MAX_GATEWAYS)
    .refine((nodes) => new Set(nodes).size === nodes.length, { error: 'a node is listed twice' }),
  /** A public gateway may carry other pools' traffic, so only an operator can make one, and never a device. */
  publicAddresses: byNode(z.string().refine(isPublicAddress, NOT_PUBLIC), MAX_GATEWAYS),
  /** Whether the pool, if it is public, may carry the traffic between pools that are not. */
  transit: z.boolean(),
  /** In place of what the cluster says. */
  podRanges: byNode(nodeRangesSchema, MAX_POOL_SIZE),
  cni: z.enum(CNI_CHOICES),
  /** Of the uplink. */
  mtu: z.union([mtuSchema, z.literal('auto')], { error: 'must be "auto", or from 1280 to 9000' }),
  /** Whether each Node gets its overlay address as an ExternalIP. */
  nodeAddresses: z.boolean(),
});
export type NetworkSettings = z.infer<typeof networkSettingsSchema>;

export const DEFAULT_NETWORK_SETTINGS: NetworkSettings = {
  enabled: false,
  gateways: [],
  publicAddresses: {},
  transit: true,
  podRanges: {},
  cni: 'auto',
  mtu: 'auto',
  nodeAddresses: true,
};

/** What is left out keeps its value, and so does a node that is not named. "none", or no range, removes its entry. */
export const networkPatchSchema = z
  .strictObject({
    ...networkSettingsSchema.shape,
    publicAddresses: byNode(
      z.string().refine((text) => text === 'none' || isPublicAddress(text), NOT_PUBLIC),
      MAX_POOL_SIZE,
    ),
  })
  .partial();
export type NetworkPatch = z.infer<typeof networkPatchSchema>;

/** Undefined for the defaults, so that a pool without the network carries no word of it. */
export function patchedNetwork(
  current = DEFAULT_NETWORK_SETTINGS,
  patch: NetworkPatch = {},
): NetworkSettings | undefined {
  const merged = (held: Readonly<Record<string, string | string[]>>, given: typeof held = {}): object => {
    const entries = Object.entries({ ...held, ...given }).filter(([, value]) => value !== 'none' && value.length > 0);
    return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  const { data, error } = networkSettingsSchema.safeParse({
    ...current,
    ...patch,
    publicAddresses: merged(current.publicAddresses, patch.publicAddresses),
    podRanges: merged(current.podRanges, patch.podRanges),
  });
  if (error) throw new InputError(`The pool's network settings would not be valid: ${describeIssues(error)}.`);
  return JSON.stringify(data) === JSON.stringify(DEFAULT_NETWORK_SETTINGS) ? undefined : data;
}
