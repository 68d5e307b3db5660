// The agent's configuration file.
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { isSubdomain } from '../../lib/kube/selectors.ts';
import { MQTT_PORTS } from '../../lib/link/broker-ports.ts';
import { nodeNameSchema } from '../../lib/protocol/names.ts';
import { publicKeySchema } from '../../lib/protocol/releases/keys.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { LOG_LEVELS } from '../../lib/runtime/log.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { readUserText } from '../../lib/runtime/user-text.ts';
import { metricsSettingsSchema } from '../metrics/settings.ts';
import { networkSettingsSchema } from '../network/cni/settings.ts';

const port = z.int().min(1).max(65_535);
const https = z.url({ protocol: /^https$/, error: 'must be a URL that starts with https://' });

export function configSchema(folder: string) {
  const path = z
    .string()
    .min(1)
    .transform((given) => resolve(folder, given));
  return z.strictObject({
    node: nodeNameSchema,
    /** Holds the device's key, the store, and `kubelet.kubeconfig`, which points kubelet at the agent. */
    stateDir: path.default('/var/lib/rockpool'),
    /** The API server, and the node's own credential: a client certificate, or an exec plugin as in a kubeconfig. */
    apiServer: z
      .strictObject({
        url: https,
        caFile: path,
        serverName: z.string().optional(),
        certFile: path.optional(),
        keyFile: path.optional(),
        exec: z
          .strictObject({
            /** A bare name is looked for on the PATH. */
            command: z
              .string()
              .min(1)
              .transform((given) => (given.includes('/') ? resolve(folder, given) : given)),
            args: z.array(z.string()).default([]),
            env: z.array(z.strictObject({ name: z.string().min(1), value: z.string() })).default([]),
            apiVersion: z
              .enum(['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'])
              .default('client.authentication.k8s.io/v1'),
            timeoutSeconds: z.number().positive().max(300).default(30),
          })
          .optional(),
      })
      .refine(({ certFile, keyFile, exec }) => (exec ? !certFile && !keyFile : certFile && keyFile), {
        error: "give the node's credential either as certFile and keyFile, or as exec",
      }),
    /** The token is needed only until the node has enrolled. */
    cloud: z.strictObject({
      url: https,
      caFile: path.optional(),
      joinToken: z.string().optional(),
      mqttPort: z.literal(MQTT_PORTS).default('auto'),
    }),
    /** An HTTP proxy for all that leaves the site. */
    proxy: z.url({ protocol: /^http$/, error: 'must be a URL that starts with http://' }).optional(),
    /** Where kubelet and pods reach the agent. */
    listen: z
      .strictObject({
        host: z.ipv4().default('127.0.0.1'),
        port: port.default(10_270),
        /** An address that the agent adds to this node and leads pods to. Without it, pods use the API server. */
        podAddress: z.ipv4().optional(),
        /** More addresses to add to this node, for what must be reached without a Service, such as its own DNS. */
        extraAddresses: z.array(z.ipv4()).max(16).default([]),
        clusterDomain: z.string().refine(isSubdomain, { error: 'must be a DNS name' }).default('cluster.local'),
      })
      .prefault({}),
    store: z
      .strictObject({
        /** The key that the store is encrypted with. It is made if missing. Keep it on another medium if you can. */
        keyFile: path.prefault('store.key'),
        /** Of the answers that are kept for offline use. */
        cacheMegabytes: z.int().min(1).max(65_536).default(256),
      })
      .prefault({}),
    lan: z
      .strictObject({
        host: z.ipv4().default('0.0.0.0'),
        /** TCP for peers, and UDP for finding them. */
        port: port.default(10_271),
        broadcast: z.boolean().default(true),
        /** Where else to look for peers, on a LAN that drops broadcasts. */
        seeds: z.array(z.strictObject({ host: z.string(), port: port.default(10_271) })).default([]),
      })
      .prefault({}),
    /** `rockpool join` writes these into the agent's unit and the guard. */
    supervision: z
      .strictObject({
        /** How long the agent may go without answering before it is killed. */
        watchdogSeconds: z.int().min(4).max(600).default(20),
        /** How long it may be down before kubelet goes to the API server. */
        fallBackSeconds: z.int().min(6).max(3600).default(20),
        /** How long it must then be up before kubelet returns. */
        returnSeconds: z.int().min(4).max(3600).default(60),
      })
      .prefault({}),
    upgrade: z
      .strictObject({
        /** The operator's public keys. The agent installs what these have signed, and with none it installs nothing. */
        keys: z.array(publicKeySchema).max(16).default([]),
        /** How long a new version must run, at the least, before it counts as healthy. */
        trialSeconds: z.int().min(2).max(1800).default(60),
      })
      .prefault({}),
    /** `rockpool join` takes these from kubelet's own settings. Without them, the agent keeps no static pods. */
    staticPods: z
      .strictObject({
        /** Where kubelet looks for manifests. */
        folder: path,
        /** The container runtime's socket. */
        runtime: path.default('/run/containerd/containerd.sock'),
      })
      .optional(),
    metrics: metricsSettingsSchema(path),
    network: networkSettingsSchema(path),
    logLevel: z.enum(LOG_LEVELS).default('info'),
  });
}

/** As a user writes it. Relative paths start at the file's folder. */
export type AgentConfigFile = z.input<ReturnType<typeof configSchema>>;
export type AgentConfig = z.output<ReturnType<typeof configSchema>>;

export function readConfig(path: string): Promise<AgentConfig> {
  return readUserFile(path, configSchema(dirname(resolve(path))));
}

/** Reads a certificate or key that a setting names. */
export async function readPem(path: string, setting: string): Promise<string> {
  const text = await readUserText(path).catch((error: unknown) => {
    throw new InputError(`Cannot read ${setting}: ${messageOf(error)} Correct the path in the agent's configuration.`);
  });
  if (!text.includes('-----BEGIN ')) throw new InputError(`${setting} must name a PEM file, and ${path} is not one.`);
  return text;
}
