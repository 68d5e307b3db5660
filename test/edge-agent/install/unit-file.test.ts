import { describe, expect, it } from 'vitest';
import { expandCommand, flagValues, readEnvironmentFile, readService } from '../../../edge-agent/install/unit-file.ts';

describe('reading a unit', () => {
  it('lets a drop-in replace the command, and add to the environment', () => {
    const unit = '[Unit]\nExecStart=/no\n[Service]\nExecStart=/usr/bin/kubelet\nEnvironment=A=1 "B=2 3"\n';
    const dropIn = '[Service]\r\nEnvironment=A=x=y\r\nEnvironmentFile=-/etc/k\r\nExecStart=\r\nExecStart = /k $A\r\n';
    expect(readService([unit, dropIn])).toEqual({
      execStart: ['/k $A'],
      environment: { A: 'x=y', B: '2 3' },
      environmentFiles: ['/etc/k'],
    });
  });

  it('joins continued lines, across comments', () => {
    const unit = '[Service]\nExecStart=/k \\\n  --a 1 \\\n# --b 2 \\\n  $C\\\n  $D\nRestart=always';
    const [command = ''] = readService([unit]).execStart;
    expect(expandCommand(command, { C: '--c', D: '' })).toEqual(['/k', '--a', '1', '--c']);
  });

  it('reads an environment file with quotes, comments and values of several lines', () => {
    const text = `# A=0\nA="--x=1\n--y=\\"2\\""\n B = 'q "r"' \nC=--labels="a b" \\\n--z\n;D=4\nE=\n`;
    expect(readEnvironmentFile(text)).toEqual({ A: '--x=1\n--y="2"', B: 'q "r"', C: '--labels="a b" --z', E: '' });
  });

  it('splits a variable into words only where it stands alone', () => {
    const braced = ['--b=$', '{A}'].join('');
    expect(expandCommand(`/k $A ${braced} $NONE`, { A: '1 "2 3"' })).toEqual(['/k', '1', '2 3', '--b=1 "2 3"']);
  });

  it('has no value for a variable that is named like a member of every object', () => {
    const braced = ['--b=$', '{constructor}'].join('');
    expect(expandCommand(`/k $__proto__ $toString ${braced}`, {})).toEqual(['/k', '--b=']);
  });

  it('finds a flag in each of its spellings', () => {
    const args = ['--cluster-dns=a', '--cluster-dns-x=no', '--cluster_dns', 'b', '--cluster-dns='];
    expect(flagValues(args, 'cluster-dns')).toEqual(['a', 'b', '']);
  });
});
