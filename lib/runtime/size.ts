// Amounts of data as people write them. As on a carrier's bill, a GB is a thousand million bytes.

const PREFIXES = ['', 'k', 'm', 'g', 't'];

/** Such as 500MB, 1.5 GB, 2GiB or Kubernetes's 2Gi. Undefined for a bare number, and for "Gb", which may mean bits. */
export function parseSize(text: string): number | undefined {
  const [, number, prefix = '', binary] = /^(\d+(?:\.\d+)?) ?(?:([kKMGT])(i)?B?|B)$/.exec(text.trim()) ?? [];
  const bytes = Math.round(Number(number) * (binary ? 1024 : 1000) ** PREFIXES.indexOf(prefix.toLowerCase()));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}
