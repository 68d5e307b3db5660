// Takes back the journal's pending entries. Every part may be repeated, so an undo that is cut short is run again.
import { rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, messageOf } from '../../lib/runtime/errors.ts';
import { readConfig } from '../host/config.ts';
import { releaseStaticPods } from '../workloads/release.ts';
import { removeAddress } from './addresses.ts';
import { handBackCertificate } from './certificate.ts';
import { withdraw } from './enrolment.ts';
import { namesIn, putState } from './files.ts';
import type { Host } from './host.ts';
import { type Entry, type EntryOf, entriesOf, type Journal } from './journal.ts';
import { undoKubeadm } from './kubeadm.ts';
import { AGENT_UNIT, GUARD_UNIT, KUBELET_UNIT } from './layout.ts';
import { undoNetwork } from './network.ts';
import { reloadUnits, restartUnit, stopUnit } from './systemd.ts';

async function undoStaticPods({ layout, say }: Host): Promise<void> {
  const config = await readConfig(layout.config).catch(() => undefined);
  if (!config) return;
  await releaseStaticPods(config).catch((error: unknown) => {
    say(`Warning: ${messageOf(error)}. Check the manifests in ${config.staticPods?.folder}.`);
  });
}

async function restoreServices(host: Host, entries: readonly Entry[]): Promise<void> {
  // A kubelet that kubeadm brought goes back to how it was before that.
  const isLeaving = entriesOf(entries, 'kubeadm').length > 0;
  const services = entriesOf(entries, 'service');
  const wasStarted = (unit: string): boolean | undefined => services.find(({ name }) => name === unit)?.wasStarted;
  // Or it might restart kubelet in the middle of this.
  if (wasStarted(GUARD_UNIT) !== undefined) await stopUnit(host, GUARD_UNIT);
  // An agent that is going away must renew nothing after the certificate has been handed back.
  if (wasStarted(AGENT_UNIT) === false) {
    await stopUnit(host, AGENT_UNIT);
    await undoNetwork(host);
    await undoStaticPods(host);
    for (const { name, certFile, keyFile } of entriesOf(entries, 'certificate')) {
      if (await handBackCertificate(name, certFile, keyFile))
        host.say(`Gave kubelet the renewed certificate, in ${certFile}.`);
    }
  }
  for (const { name, before } of entriesOf(entries, 'file')) await putState(name, before);
  if (services.length > 0) await reloadUnits(host);
  for (const unit of isLeaving ? [] : [AGENT_UNIT, KUBELET_UNIT, GUARD_UNIT]) {
    if (wasStarted(unit) === false) await stopUnit(host, unit);
    // It may have been broken before, and that must not keep the rest from being restored.
    if (wasStarted(unit))
      await restartUnit(host, unit).catch((error: unknown) => host.say(`Warning: ${messageOf(error)}`));
  }
}

async function removeFolder({ name, held }: EntryOf<'folder'>): Promise<void> {
  const added = held ? (await namesIn(name))?.filter((each) => !held.includes(each)) : [''];
  for (const each of added ?? []) await rm(join(name, each), { recursive: true, force: true });
}

async function removeIfEmpty(folder: string): Promise<void> {
  await rmdir(folder).catch((error: unknown) => {
    if (!['ENOENT', 'ENOTEMPTY'].includes(codeOf(error) ?? '')) throw error;
  });
}

/**
 * With `keepKey`, an enrolment that cannot be withdrawn stays pending with the device's key, so that the next join
 * takes it up and does not find the node's name taken.
 */
export async function undoPending(host: Host, journal: Journal, { keepKey }: { keepKey: boolean }): Promise<void> {
  const entries = journal.pending;
  await restoreServices(host, entries);
  for (const entry of entriesOf(entries, 'kubeadm')) await undoKubeadm(host, entry);
  for (const { name } of entriesOf(entries, 'address')) await removeAddress(host, name);

  const kept = new Set<Entry>();
  for (const entry of entriesOf(entries, 'enrolment')) {
    const isOwed = await withdraw(host, entry);
    const holdsKey = ({ kind, name }: Entry): boolean =>
      (kind === 'folder' || kind === 'parent') && `${entry.stateDir}/`.startsWith(`${name}/`);
    if (isOwed && keepKey) for (const each of [entry, ...entries.filter(holdsKey)]) kept.add(each);
  }
  for (const entry of entriesOf(entries, 'folder')) if (!kept.has(entry)) await removeFolder(entry);
  for (const { name } of entriesOf(entries, 'parent')) await removeIfEmpty(name);
  await journal.settle((entry) => kept.has(entry));
}
