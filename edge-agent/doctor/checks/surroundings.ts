// The clock, the peers and the uplink. A node boots without any of them, so these checks only warn.
import { join } from 'node:path';
import { namesIn } from '../../install/files.ts';
import type { Evidence } from '../evidence.ts';
import { counted, type Finding, pass, passUnless, warn } from '../finding.ts';

const TOLERATED_SKEW_SECONDS = 30;

async function skewSeconds(evidence: Evidence): Promise<number | undefined> {
  if ((await evidence.status()).apiServer !== 'reachable') return undefined;
  const before = Date.now();
  const answer = await evidence.askAgent('/livez').catch(() => undefined);
  // Any other answer may be the agent's own, dated by this very clock.
  const theirs = answer?.status === 200 ? Date.parse(answer.date ?? '') : Number.NaN;
  if (Number.isNaN(theirs)) return undefined;
  // The date is from some moment of the request, and is in whole seconds.
  return Math.trunc((Math.max(0, before - theirs) - Math.max(0, theirs - Date.now())) / 1000);
}

export async function checkClock(evidence: Evidence): Promise<Finding[]> {
  const skew = await skewSeconds(evidence);
  const troubles: Finding[] = [];
  if (skew === undefined) {
    const summary = `The clock says ${new Date().toISOString()}, and could not be compared with the API server's`;
    troubles.push(warn(summary, 'Compare it with your own.'));
  } else if (Math.abs(skew) > TOLERATED_SKEW_SECONDS) {
    const summary = `The clock is ${Math.abs(skew)} s ${skew > 0 ? 'ahead of' : 'behind'} the API server's`;
    troubles.push(warn(summary, 'Turn on time synchronisation: "timedatectl set-ntp true".'));
  }
  if (!(await evidence.devNode()) && !(await namesIn(join(evidence.host.layout.root, 'sys/class/rtc')))?.length) {
    const fix = "The agent does not mind, but your pods' TLS may. Fit one, or run a time server at the site.";
    troubles.push(warn('There is no hardware clock, so an offline boot would start at the wrong time', fix));
  }
  return passUnless(troubles, `The clock is within ${TOLERATED_SKEW_SECONDS} s of the API server's`);
}

export async function checkPeers(evidence: Evidence): Promise<Finding[]> {
  const [{ node, lan }, { pool }] = [await evidence.config(), await evidence.status()];
  if (!pool) return [warn('This node is in no pool', "The agent's log says why it has not enrolled.")];
  const others = (await evidence.records()).members.filter((member) => member !== node);
  const silent = others.filter((member) => !pool.peers.includes(member));
  if (silent.length > 0) {
    const fix = `See that they are on, and that port ${lan.port} is open on the LAN for TCP and UDP. Or set lan.seeds.`;
    return [warn(`${silent.join(', ')} cannot be heard on the LAN`, fix)];
  }
  return [pass(others.length > 0 ? `This node hears its ${counted(others.length, 'peer')}` : 'The pool has one node')];
}

export async function checkUplink(evidence: Evidence): Promise<Finding[]> {
  const { apiServer, pool } = await evidence.status();
  const troubles: Finding[] = [];
  if (apiServer !== 'reachable') {
    const fix = 'Check the link. The store cannot gain what it lacks until that is back.';
    troubles.push(warn('The API server is out of reach', fix));
  }
  if (pool && !pool.cloud) {
    troubles.push(warn("The cloud's broker is out of reach", 'Check the link, and that port 8883 or 443 is let out.'));
  }
  return passUnless(troubles, `The API server ${pool ? "and the cloud's broker are" : 'is'} in reach`);
}
