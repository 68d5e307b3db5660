// The settings that a pool may be without, as a request gives them. A null takes one away.
import { writtenBudgetSchema } from '../protocol/budget.ts';
import { channelNameSchema } from '../protocol/releases/channel.ts';
import { checkedWindowSchema } from '../protocol/versions/window-times.ts';

export const clearableSettings = {
  dataBudget: writtenBudgetSchema.nullable(),
  channel: channelNameSchema.nullable(),
  maintenanceWindow: checkedWindowSchema.nullable(),
};
