// Credential helpers, as git's settings hold them. They are shell, so they work with no `trunkline` on PATH and cost a
// push no start of Node. In both, TRUNKLINE_TOKEN comes first: that is how agents that share an account stay apart.
import { shellWord } from './text';

/** In a checkout's git dir: the token of `trunkline login --local`. Each linked worktree has its own. */
export const CHECKOUT_TOKEN_FILE = 'trunkline-token';

const ANSWER = `test "$1" != get || printf 'username=trunkline\\npassword=%s\\n' "$token"`;

export function helperKey(serverUrl: string): string {
  return `credential.${serverUrl}.helper`;
}

/** For the account's settings. */
export function accountHelper(tokenFile: string): string {
  const token = `token=\${TRUNKLINE_TOKEN:-$(cat ${shellWord(tokenFile)} 2>/dev/null)}`;
  return `!trunkline() { ${token}; test -z "$token" || ${ANSWER}; }; trunkline`;
}

/**
 * For one repository's settings, where it replaces the account's helpers: one of those could save an agent's token and
 * give it to the next agent. With no token of its own, it passes the request on to them.
 */
export const CHECKOUT_HELPER = [
  `!trunkline() { token=\${TRUNKLINE_TOKEN:-$(cat "$(git rev-parse --git-dir)/${CHECKOUT_TOKEN_FILE}" 2>/dev/null)}`,
  `if test -n "$token"; then ${ANSWER}; return; fi`,
  'case $1 in get) set fill;; store) set approve;; erase) set reject;; *) return;; esac',
  'unset GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE',
  'GIT_TERMINAL_PROMPT=0 git -C / credential "$1" 2>/dev/null; }',
  'trunkline',
].join('; ');

export function isOurHelper(helper: string): boolean {
  return helper.startsWith('!trunkline() {');
}
