// Where the agent serves its metrics and its health, and to whom.
import { z } from 'zod';

export function metricsSettingsSchema(path: z.ZodType<string, string>) {
  return z
    .strictObject({
      enabled: z.boolean().default(true),
      host: z.ipv4().default('127.0.0.1'),
      port: z.int().min(1).max(65_535).default(10_272),
      /** Holds the bearer token that a scrape must bring. It is read at each scrape, so it can be replaced. */
      tokenFile: path.optional(),
      /** With these, the port speaks HTTPS. */
      certFile: path.optional(),
      keyFile: path.optional(),
    })
    .refine(({ certFile, keyFile }) => !certFile === !keyFile, { error: 'give both certFile and keyFile, or neither' })
    .refine(({ host, tokenFile }) => tokenFile || host.startsWith('127.'), {
      path: ['host'],
      error: "the site's whole LAN could read the metrics at this address. Give a tokenFile too",
    })
    .prefault({});
}
export type MetricsSettings = z.output<ReturnType<typeof metricsSettingsSchema>>;
