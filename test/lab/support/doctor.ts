// Runs `rockpool doctor` at a node's console.
import { z } from 'zod';
import { programPath } from '../../../lib/runtime/programs.ts';
import type { LabNode } from './node.ts';
import { FILES } from './node-files.ts';

const diagnosisSchema = z.object({ findings: z.array(z.object({ outcome: z.string(), summary: z.string() })) });

export async function askDoctor(node: LabNode) {
  const command = [process.execPath, programPath('agent'), 'doctor', '--json'];
  const config = node.isBlank ? [] : [`--config=${FILES.agent}`];
  const printed = await node.run('sh', '-c', '"$@"; printf "\\t$?"', 'sh', ...command, ...config);
  const [json = '', code] = printed.split('\t');
  const { findings } = diagnosisSchema.parse(JSON.parse(json));
  return {
    code: Number(code),
    summaries: (outcome: string): string[] =>
      findings.flatMap((each) => (each.outcome === outcome ? each.summary : [])),
  };
}
