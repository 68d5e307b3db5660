// How long the node could stay offline and still be let back in. No certificate is needed for the boot itself.
import { X509Certificate } from 'node:crypto';
import { readPem } from '../../host/config.ts';
import { findIdentity } from '../../host/identity.ts';
import { CertificateFiles } from '../../host/node-certificate.ts';
import type { Evidence } from '../evidence.ts';
import { counted, type Finding, fail, pass, warn } from '../finding.ts';
import { QUIET } from '../quiet.ts';

const DAY_MS = 86_400_000;
const SHORT_MS = 14 * DAY_MS;

const FIXES = {
  node: 'The agent renews it while online: its log says why it has not. Or put a new one in apiServer.certFile.',
  device: 'The agent rotates it while it reaches the cloud: its log says why it has not. Or reset and join again.',
  authority: "Renew the cluster's authority, and put the new one in apiServer.caFile.",
};

/** Of several certificates in a file of authorities, any may serve. */
function lastExpiryIn(pem: string): number {
  const certificates = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return Math.max(0, ...certificates.map((each) => Date.parse(new X509Certificate(each).validTo)));
}

export function judgeLifetime(what: string, notAfter: number, fix: string, now: number): Finding {
  const day = new Date(notAfter).toISOString().slice(0, 10);
  if (notAfter <= now) return fail(`${what} expired on ${day}`, `If this node's clock is right: ${fix}`);
  const left = counted(Math.floor((notAfter - now) / DAY_MS), 'day');
  if (notAfter - now < SHORT_MS) return warn(`${what} expires in ${left}, so a longer outage would outlast it`, fix);
  return pass(`${what} lasts until ${day}`);
}

export async function checkCertificates(evidence: Evidence): Promise<Finding[]> {
  const config = await evidence.config();
  const now = Date.now();
  const authority = lastExpiryIn(await readPem(config.apiServer.caFile, 'apiServer.caFile'));
  const findings = [judgeLifetime("The cluster's authority", authority, FIXES.authority, now)];
  if (config.apiServer.exec) {
    findings.push(pass("The node's credential comes from a plugin, which an offline boot does not need"));
  } else {
    const { notAfter } = await (await CertificateFiles.load(config, QUIET)).current();
    findings.push(judgeLifetime("The node's certificate", notAfter, FIXES.node, now));
  }
  const device = (await findIdentity(config.stateDir))?.enrolment.certificate;
  if (device) findings.push(judgeLifetime("The device's certificate", lastExpiryIn(device), FIXES.device, now));
  return findings;
}
