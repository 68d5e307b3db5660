// Works out the agent's configuration: what is already in its file, then what kubelet uses, then the command's flags.
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Document, isMap, parse, parseDocument } from 'yaml';
import { z } from 'zod';
import { describeIssues, InputError } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { type AgentConfig, configSchema } from '../host/config.ts';
import type { ClusterAccess } from './kubeconfig.ts';
import type { Kubelet } from './kubelet.ts';
import { isPlainPath, type Layout } from './layout.ts';
import { DNS_ADDRESS } from './units.ts';

export interface SettingOptions {
  readonly cloud?: string;
  readonly cloudCa?: string;
  readonly nodeName?: string;
  readonly proxy?: string;
  readonly mqttPort?: string;
  /** Each is a public key, or a file that holds one. They replace those that were pinned before. */
  readonly releaseKey?: readonly string[];
  /** Each is SETTING=VALUE. */
  readonly set?: readonly string[];
  readonly unset?: readonly string[];
}

/** All that is known of a node before it is in a cluster. */
export type Settings = Omit<AgentConfig, 'apiServer'>;

const POD_ADDRESS = '169.254.20.1';

/** These come from elsewhere, so `--set` would be overruled or would leave a secret behind. */
const NOT_SETTABLE = {
  node: 'Use --node-name',
  apiServer: "It follows kubelet's kubeconfig, so change that and run join again",
  staticPods: "It follows kubelet's settings, so change those and run join again",
  'cloud.joinToken': 'Use --token-file',
};

const anySettings = z.record(z.string(), z.unknown());

/** Settings may be missing. Those that are there have their types, so that `port: "80"` is read as the agent reads it. */
function unfinishedSchema(folder: string): z.ZodType<Record<string, unknown>> {
  return anySettings.check(({ value, issues }) => {
    for (const issue of configSchema(folder).safeParse(value, { reportInput: true }).error?.issues ?? []) {
      if (issue.code !== 'invalid_type' || issue.input === undefined) continue;
      issues.push({ code: issue.code, expected: issue.expected, path: issue.path, input: issue.input });
    }
  });
}

function pathOf(flag: string, setting: string): string[] {
  if (!/^\w+(\.\w+)*$/.test(setting)) {
    throw new InputError(`${flag} takes a setting's name, as in "--set lan.port=10300" or "--unset proxy".`);
  }
  const [, advice] = Object.entries(NOT_SETTABLE).find(([name]) => `${setting}.`.startsWith(`${name}.`)) ?? [];
  if (advice) throw new InputError(`${flag} cannot change ${setting}. ${advice}.`);
  return setting.split('.');
}

/** The agent's file, with its comments, while it is being changed. */
export class SettingsFile {
  private constructor(
    private readonly layout: Layout,
    private readonly document: Document,
    private readonly stored: { readonly bytes: Buffer; readonly value: unknown } | undefined,
  ) {}

  static async open(layout: Layout): Promise<SettingsFile> {
    const bytes = await readIfPresent(layout.config);
    if (!bytes) {
      const document = new Document({});
      document.commentBefore = ' The Rockpool agent\'s settings. After changing them, run "rockpool join".';
      return new SettingsFile(layout, document, undefined);
    }
    const value = await readUserFile(layout.config, unfinishedSchema(layout.settings));
    // The agent reads more kinds of file than the editor can, and those lose their comments.
    const parsed = parseDocument(bytes.toString());
    const isFaithful = parsed.errors.length === 0 && isDeepStrictEqual(parsed.toJS(), value);
    return new SettingsFile(layout, isFaithful ? parsed : new Document(value), { bytes, value });
  }

  get isNew(): boolean {
    return !this.stored;
  }

  /** The stored bytes, for as long as they mean the same. */
  get content(): Buffer {
    const { stored, document } = this;
    return stored && isDeepStrictEqual(stored.value, document.toJS()) ? stored.bytes : Buffer.from(String(document));
  }

  /** For a first join. A setting that the user takes out later stays out. */
  suggest({ clusterDomain }: Kubelet, access: ClusterAccess | undefined): void {
    const suggestions = {
      stateDir: this.layout.state,
      proxy: access?.proxy,
      'listen.podAddress': POD_ADDRESS,
      'listen.extraAddresses': [DNS_ADDRESS],
      'listen.clusterDomain': clusterDomain?.replace(/\.$/, '') || undefined,
    };
    for (const [setting, value] of Object.entries(suggestions)) this.#setIfAbsent(setting.split('.'), value);
  }

  follow(node: string, { staticPods }: Kubelet, access: ClusterAccess | undefined): void {
    this.#set(['node'], node);
    if (staticPods) this.#set(['staticPods'], staticPods);
    else this.document.delete('staticPods');
    if (access) this.#set(['apiServer'], JSON.parse(JSON.stringify(access.apiServer)));
  }

  pin(keys: readonly string[]): void {
    if (keys.length > 0) this.#set(['upgrade', 'keys'], keys);
  }

  take({ cloud, cloudCa, proxy, mqttPort, set = [], unset = [] }: SettingOptions): void {
    this.#set(['cloud', 'url'], cloud);
    this.#set(['cloud', 'caFile'], cloudCa && this.layout.cloudCa);
    this.#set(['cloud', 'mqttPort'], mqttPort && typedValue('--mqtt-port', mqttPort));
    this.#set(['proxy'], proxy || undefined);
    for (const path of unset.map((setting) => pathOf('--unset', setting))) {
      if (this.document.hasIn(path)) this.document.deleteIn(path);
    }
    for (const assignment of set) {
      const [setting = '', text] = assignment.split(/=(.*)/s, 2);
      const path = pathOf('--set', text ? setting : '');
      this.#set(path, typedValue(setting, text ?? ''));
    }
    // The default is beside this file, where the service may not write.
    this.#setIfAbsent(['store', 'keyFile'], this.#defaultKeyFile);
    if (!this.document.hasIn(['cloud', 'url'])) {
      throw new InputError("Say where to enrol, with --cloud and the ApiUrl of Rockpool's stack.");
    }
  }

  settingsIfSound(): Settings | undefined {
    return this.#withoutApiServer.schema.safeParse(this.#withoutApiServer.value).data;
  }

  settings(): Settings {
    return this.#check(this.#withoutApiServer.schema, this.#withoutApiServer.value);
  }

  config(): AgentConfig {
    return this.#check(configSchema(this.layout.settings), this.document.toJS());
  }

  get #withoutApiServer(): { schema: z.ZodType<Settings>; value: unknown } {
    const { apiServer: _, ...value } = anySettings.parse(this.document.toJS());
    return { schema: configSchema(this.layout.settings).omit({ apiServer: true }), value };
  }

  get #defaultKeyFile(): string {
    return join(String(this.document.get('stateDir') ?? this.layout.state), 'store.key');
  }

  #check<T extends Settings>(schema: z.ZodType<T>, value: unknown): T {
    const { data, error } = schema.safeParse(value);
    if (error) throw new InputError(`Cannot use these settings: ${describeIssues(error)}. See docs/reference.md.`);
    const named = [data.stateDir, dirname(data.store.keyFile), data.network.cniConfigDir];
    const odd = named.find((path) => path !== undefined && !isPlainPath(path));
    if (odd) throw new InputError(`The agent's unit cannot name ${odd}. Choose a folder with no space or sign in it.`);
    return data;
  }

  #setIfAbsent(path: readonly string[], value: unknown): void {
    if (!this.document.hasIn(path)) this.#set(path, value);
  }

  #set(path: readonly string[], value: unknown): void {
    if (value === undefined) return;
    for (let depth = 1; depth < path.length; depth++) {
      const parent = path.slice(0, depth);
      if (!isMap(this.document.getIn(parent))) this.document.setIn(parent, this.document.createNode({}));
    }
    this.document.setIn(path, typeof value === 'object' ? this.document.createNode(value) : value);
  }
}

function typedValue(setting: string, text: string): unknown {
  // Only what looks like a list, a map, a number or a truth value is one. In the rest, "#" and ": " are just text.
  if (!/^([[{].*|\d+|true|false)$/s.test(text)) return text;
  try {
    return parse(text);
  } catch {
    throw new InputError(`The value of ${setting} is not YAML. Write a list as [a, b], and a map as {a: 1}.`);
  }
}
