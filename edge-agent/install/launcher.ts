// The launcher, which starts the agent that the choice file names, and the one before if that fails or is damaged.
// It is a shell script that only `join` writes, so no release can break it. upgrade/choice.ts describes the file.
import { CHOICE_FILE, CONFIG_VARIABLE, JOINED, JOINED_VARIABLE, RELEASES_VARIABLE } from '../upgrade/choice.ts';
import { DIGEST_LENGTH } from '../upgrade/copy.ts';
import type { Layout } from './layout.ts';
import type { Program } from './program.ts';
import { shellScript } from './units.ts';

const SCRIPT = `
choice=$releases/${CHOICE_FILE}
stage=settled program=${JOINED} fallback=${JOINED} detail=
if [ -s "$choice" ]; then read -r stage program fallback detail < "$choice"; fi

record() {
  echo "$1 $program $fallback $2" > "$choice.new" && chmod 644 "$choice.new" &&
    sync "$choice.new" && mv -f "$choice.new" "$choice" && sync "$releases"
}

# A release's folder is named after its contents. This is the digest of upgrade/copy.ts.
is_sound() (
  [ "$1" != ${JOINED} ] || exit 0
  digest=$(cd "$releases/$1" && find . -type f -exec stat -c '%n %s' {} + | LC_ALL=C sort | cut -c 3- |
    while read -r name size; do printf '%s\\000%s\\000' "$name" "$size" && cat "./$name"; done | sha256sum)
  [ "$1" = "$(printf 'agent-%.${DIGEST_LENGTH}s' "$digest")" ] && exit 0
  echo "The release in $releases/$1 is damaged or gone, so an earlier agent starts." >&2
  exit 1
)

if [ "$1" = stopped ]; then
  case $SERVICE_RESULT in
    success) exit 0 ;;
    watchdog) why='it hung' ;;
    oom-kill) why='it ran out of memory' ;;
    exit-code) why="it exited with status $EXIT_STATUS" ;;
    protocol) why='it exited before it served' ;;
    timeout) why='it did not start or stop in time' ;;
    *) if [ "$EXIT_STATUS" = KILL ]; then why='it was killed, being too slow or too large'; else why="it died of SIG$EXIT_STATUS"; fi ;;
  esac
  case $stage:$detail in
    trial:*) record failed "$why" ;;
    probation:xx) record failed "it passed its trial, and then ended three times: $why" ;;
    probation:*) record probation "x$detail" ;;
  esac
  exit 0
fi

case $stage in
  # A trial starts only once the disk knows of it, so nothing that happens next can make it start twice.
  due) if record trial; then run=$program; else run=$fallback; fi ;;
  trial) run=$fallback; record interrupted ;;
  probation | settled) run=$program ;;
  *) run=$fallback ;;
esac
for copy in "$run" "$fallback" ${JOINED}; do is_sound "$copy" && break; done
if [ "$copy" = ${JOINED} ]; then folder=$joined; else folder=$releases/$copy; fi

set -f
flags=
if [ -f "$folder/node-options" ]; then
  while read -r option _; do
    case $option in -*) flags="$flags $option" ;; [A-Za-z_]*=*) export "$option" ;; esac
  done < "$folder/node-options"
fi
# The system may have upgraded Node.js to one that has dropped a flag.
if ! "$node" $flags --version > /dev/null; then echo 'The agent starts without its flags for Node.js.' >&2; flags=; fi
export ${RELEASES_VARIABLE}="$releases" ${JOINED_VARIABLE}="$joined" ${CONFIG_VARIABLE}="$config"
exec "$node" $flags "$folder/main.js" agent --config "$config"
`;

export function launcherScript({ node, folder }: Pick<Program, 'node' | 'folder'>, layout: Layout): string {
  return shellScript({ node, joined: folder, releases: layout.releases, config: layout.config }, SCRIPT);
}
