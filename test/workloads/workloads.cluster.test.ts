// Upgrades of DaemonSets and static pods against a real API server, with the rights that the feature grants.
import { describeDaemonSets } from './daemon-sets.suite.ts';
import { useGround } from './ground.ts';
import { describeStaticPods } from './static-pods.suite.ts';

const ground = useGround();
describeStaticPods(ground);
describeDaemonSets(ground);
