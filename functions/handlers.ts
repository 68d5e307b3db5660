// The code behind each row of the wiring table. It is apart from the table so that the CDK does not load it.
import { deployerHandler } from './deployer/handler.ts';
import { enrolHandler } from './enrolment/handler.ts';
import { catchUpHandler } from './feed/catch-up-handler.ts';
import { shiftHandler } from './feed/shift-handler.ts';
import { monitoringHandler } from './monitoring/handler.ts';
import { networkMapHandler } from './network/map-handler.ts';
import { networkReportHandler } from './network/report-handler.ts';
import { operatorHandler } from './operator/handler.ts';
import type { Handler } from './platform/invocation.ts';
import type { Platform } from './platform/ports.ts';
import { reportHandler } from './pools/report-handler.ts';
import { versionsReportHandler } from './rollouts/report-handler.ts';
import { rolloutHandler } from './rollouts/rollout-handler.ts';
import { dispatchHandler } from './sweep/dispatch-handler.ts';
import { sweepHandler } from './sweep/handler.ts';
import { timelineHandler } from './timeline/handler.ts';
import type { FunctionName } from './wiring.ts';

export const handlers: Readonly<Record<FunctionName, (platform: Platform) => Handler>> = {
  operatorApi: operatorHandler,
  enrol: enrolHandler,
  poolReport: reportHandler,
  feedShift: shiftHandler,
  feedCatchUp: catchUpHandler,
  dispatch: dispatchHandler,
  sweep: sweepHandler,
  deployer: deployerHandler,
  versionsReport: versionsReportHandler,
  rollout: rolloutHandler,
  networkReport: networkReportHandler,
  networkMap: networkMapHandler,
  monitoring: monitoringHandler,
  timeline: timelineHandler,
};
