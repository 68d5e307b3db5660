// Declares one of the fleet's metrics.
import { Gauge, type Registry } from 'prom-client';

export function gauge<Label extends string>(
  registry: Registry,
  name: string,
  help: string,
  ...labelNames: Label[]
): Gauge<Label> {
  return new Gauge({ name: `rockpool_${name}`, help, labelNames, registers: [registry] });
}
