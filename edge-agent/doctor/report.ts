// A diagnosis as people read it.

import { printableLine } from '../../lib/runtime/terminal.ts';
import { counted, type Diagnosis, type Finding } from './finding.ts';

const MARKS: Readonly<Record<Finding['outcome'], string>> = {
  pass: 'ok',
  skipped: 'skipped',
  warn: 'warning',
  fail: 'FAILED',
  unknown: 'UNKNOWN',
};
const [MARK_WIDTH, CHECK_WIDTH] = [9, 14];

function conclusionOf({ node = 'this node', verdict, findings }: Diagnosis): string {
  const having = (wanted: Finding['outcome']) => findings.filter(({ outcome }) => outcome === wanted);
  const checks = (wanted: Finding['outcome']): string =>
    [...new Set(having(wanted).map(({ check }) => check))].join(', ');
  if (verdict === 'no') return `No: ${node} would not come through a reboot with no uplink. Failed: ${checks('fail')}.`;
  if (verdict === 'unknown')
    return `Cannot tell: nothing failed, but these could not be checked: ${checks('unknown')}.`;
  const warnings = having('warn').length > 0 ? ` See the ${counted(having('warn').length, 'warning')}.` : '';
  const gaps = checks('skipped') && ` Not covered: ${checks('skipped')}.`;
  return `Yes: ${node} would survive a reboot with no uplink.${warnings}${gaps}`;
}

function labelled(outcome: Finding['outcome'], check: string, text: string): string {
  return `${MARKS[outcome].padEnd(MARK_WIDTH)}${check.padEnd(CHECK_WIDTH)}${text}`;
}

export function reportOf(diagnosis: Diagnosis): string {
  const { findings } = diagnosis;
  // One obstacle may keep many checks from being made. It is told once.
  const isEcho = (finding: Finding): boolean =>
    finding.outcome === 'unknown' && findings.find(({ summary }) => summary === finding.summary) !== finding;
  const lines = findings
    .filter((finding) => !isEcho(finding))
    .flatMap(({ check, outcome, summary, fix }, index, shown) => {
      const echoes = findings.filter((other) => other.summary === summary && isEcho(other)).map((echo) => echo.check);
      // Findings in a row often share their fix, which then follows the last of them.
      const advice = fix && fix !== shown[index + 1]?.fix ? fix.split('\n') : [];
      return [
        labelled(outcome, check, summary),
        ...advice.map((line, at) => `${(at === 0 ? '-> ' : '').padStart(MARK_WIDTH + CHECK_WIDTH + 3)}${line}`),
        ...(echoes.length > 0 ? [labelled('unknown', '', `So these were not checked: ${echoes.join(', ')}`)] : []),
      ];
    });
  return [...lines, '', conclusionOf(diagnosis)].map(printableLine).join('\n');
}
