// Who is asking. The agent reads no claims: a caller is its credential, and the API server says what that may do.
import type { IncomingHttpHeaders } from 'node:http';

export const KUBELET_ID = 'kubelet';

export type Caller =
  /** Holds the local credential, and is the only one that speaks with the node's own. */
  | { readonly kind: 'kubelet'; readonly id: typeof KUBELET_ID }
  | {
      readonly kind: 'bearer';
      /** Owns what the caller has read. The tokens that kubelet got for one ServiceAccount share it. Safe to store. */
      readonly id: string;
      /** Tells one token from another. */
      readonly credential: string;
      /** The header to send upstream. */
      authorization(signal: AbortSignal): Promise<string>;
      /** Called with whether the API server took the token. */
      judged(accepted: boolean): void;
    }
  | { readonly kind: 'anonymous'; readonly id: 'anonymous' };

export const KUBELET: Caller = { kind: 'kubelet', id: KUBELET_ID };

/** Tells one token of a caller from another. */
export function credentialOf(caller: Caller): string {
  return caller.kind === 'bearer' ? caller.credential : caller.id;
}

export function impersonates(headers: IncomingHttpHeaders): boolean {
  return Object.keys(headers).some((name) => name.startsWith('impersonate-'));
}

/** The product at the start of a User-Agent, by which operators choose filters. It proves nothing. */
export function clientOf(headers: IncomingHttpHeaders): string {
  return (headers['user-agent'] ?? '').split(/[/\s]/, 1)[0]?.toLowerCase() ?? '';
}
