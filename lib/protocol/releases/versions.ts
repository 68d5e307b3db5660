// Versions of releases, and of Kubernetes. A release's major and minor are those of the Kubernetes that it is for.
import { z } from 'zod';

const NUMBER = '(?:0|[1-9]\\d{0,8})';
const IDENTIFIER = `(?:${NUMBER}|\\d*[A-Za-z-][0-9A-Za-z-]*)`;

/** Without build metadata, so that two versions that rank the same are the same. They fit a label, and a file's name. */
function semanticVersion(error: string): z.ZodString {
  const pattern = new RegExp(`^${NUMBER}\\.${NUMBER}\\.${NUMBER}(?:-${IDENTIFIER}(?:\\.${IDENTIFIER})*)?$`);
  return z.string().max(63).regex(pattern, { error });
}

export const releaseVersionSchema = semanticVersion(
  'write the Kubernetes minor and a patch number, such as 1.34.0 or 1.34.1-rc.1',
);

/** An agent serves every Kubernetes minor, so its versions are its own. */
export const agentVersionSchema = semanticVersion('write a version of three numbers, such as 0.2.0 or 0.2.1-rc.1');

export const minorSchema = z
  .string()
  .regex(new RegExp(`^${NUMBER}\\.${NUMBER}$`), { error: 'write a Kubernetes minor, such as 1.34' });

/** `1.31` for `v1.31.4+k3s1`, `v1.31.2-eks-14c7a48` or the release `1.31.0-rc.1`. */
export function minorOf(version: string): string | undefined {
  const [, major, minor] = /^v?(\d+)\.(\d+)(?:$|[.+-])/.exec(version.trim()) ?? [];
  return major && minor ? `${Number(major)}.${Number(minor)}` : undefined;
}

export function isPrerelease(version: string): boolean {
  return version.includes('-');
}
