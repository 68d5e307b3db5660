// Takes secrets out of text: those whose values are known, and whatever has the shape of one.

export const REDACTED = '[redacted]';

/** A shorter value, such as "1" or "on", would take every line with it. */
const SHORTEST_SECRET = 4;
/** A shorter one counts only as a whole word. */
const SHORTEST_PART = 8;

const SECRET_NAME = String.raw`[\w.-]*(?:token|passw(?:or)?d|passphrase|secret|credentials?|signature|(?:api|access|private|preshared)[-_ ]?key|key-?data)`;

/** Each keeps its first group. A line of a log may hold JSON within JSON, so a quote may be escaped. */
const SHAPES: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w\s+/=:,]|\\+[nr]|-(?!----))*(?:-----END [A-Z ]*-----)?/g,
  // The same, in base64, as in a kubeconfig.
  /()LS0tLS1CRUdJTi[\w+/=]+/g,
  // kubelet prints a container's whole spec, with its arguments and environment, when it cannot start it.
  /((?:&Container|EnvVar)\{).*/g,
  /(:\/\/)[^\s/"]*(?=@)/g,
  // A presigned URL's query is the credential.
  /(https?:\/\/[^\s"?]{1,2048}\?)(?:[^\s"\\]|\\u0026)+/g,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}/gi,
  /()\beyJ[\w-]+\.[\w-]+\.[\w-]*/g,
  /()\b(?:rp1\.[\w.-]+|rockpool-local\.[\w-]+|[a-z0-9]{6}\.[a-z0-9]{16}\b|(?:AKIA|ASIA)[A-Z0-9]{16})/g,
  new RegExp(String.raw`((?<![\w.-])${SECRET_NAME}(?:\\*"\s*:\s*|=|: )\\*")(?:[^"\\\n]|\\[^"\n])+`, 'gi'),
  new RegExp(String.raw`((?<![\w.-])(?:${SECRET_NAME}(?:=|: )|--${SECRET_NAME} ))[^\s"\\]+`, 'gi'),
];

/** The ways in which a value may have been written down. */
function spellingsOf(secret: string): string[] {
  // A Secret often holds a whole file, such as a registry's credentials, of which one value may turn up.
  const values = [...secret.matchAll(/(?:":\s*"|=["']?)([^\s"'=]{8,})/g)].map(([, value = '']) => value);
  const parts = [secret, ...secret.split('\n'), ...values].map((part) => part.trim());
  return parts
    .filter((part) => part.length >= SHORTEST_SECRET)
    .flatMap((part) => {
      const bytes = Buffer.from(part);
      const quoted = JSON.stringify(part).slice(1, -1);
      return [part, quoted, encodeURIComponent(bytes.toString()), bytes.toString('base64')];
    });
}

export type Redact = (text: string) => string;

export function redactor(secrets: readonly string[]): Redact {
  // The longest go first, so that none is left in pieces.
  const known = [...new Set(secrets.flatMap(spellingsOf))].sort((a, b) => b.length - a.length);
  const without = (text: string, secret: string): string => {
    if (secret.length >= SHORTEST_PART) return text.replaceAll(secret, REDACTED);
    const literal = secret.replace(/[^\w]/g, '\\$&');
    return text.replace(new RegExp(`(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])`, 'g'), REDACTED);
  };
  // A shape may end in the middle of a known value, and a known value may spoil a shape. Long values do so least.
  const [long, short] = [true, false].map((is) => known.filter(({ length }) => length >= SHORTEST_PART === is));
  return (text) => {
    const shapeless = SHAPES.reduce(
      (rest, shape) => rest.replace(shape, `$1${REDACTED}`),
      (long ?? []).reduce(without, text),
    );
    return (short ?? []).reduce(without, shapeless);
  };
}
