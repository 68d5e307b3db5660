// The settings that a pool may be without, as a request gives them. A null takes one away.
import { writtenBudgetSchema } from '../protocol/budget.ts';
import { channelNameSchema } from '../protocol/releases/version-list.ts';

export const clearableSettings = {
  dataBudget: writtenBudgetSchema.nullable(),
  channel: channelNameSchema.nullable(),
};
