// The feed, from the API server to a watcher on each node. The suites share a fleet, and each test first heals it.
import { useFleet } from '../support/fleet.ts';
import { describeBadMessages } from './bad-messages.suite.ts';
import { describeCatchingUp } from './catching-up.suite.ts';
import { describeChurn } from './churn.suite.ts';
import { describeDoubleFault } from './double-fault.suite.ts';
import { describeMeteredOutage } from './metered.suite.ts';
import { describeOutages } from './outages.suite.ts';

const fleet = useFleet({ nodes: 3 });

describeChurn(fleet);
describeOutages(fleet);
describeDoubleFault(fleet);
describeCatchingUp(fleet);
describeBadMessages(fleet);
describeMeteredOutage(fleet);
