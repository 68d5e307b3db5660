// The doctor runs some of the agent's own code, whose log must stay out of the report.
import { createLogger } from '../../lib/runtime/log.ts';

export const QUIET = createLogger('silent');
