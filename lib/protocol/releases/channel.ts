// A channel is a name under which a version list offers releases. Clusters and pools each follow one.
import { z } from 'zod';

export const DEFAULT_CHANNEL = 'stable';

export const channelNameSchema = z.string().regex(/^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/, {
  error: 'a channel\'s name has 1 to 40 lower-case letters, digits or "-", and starts with a letter',
});
