import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import ts from 'typescript-eslint';

const BELOW_MONOREPO = ['core', 'runtime', 'git', 'db'];

/** Which folders each folder may import: `values` for anything, `types` for `import type` alone. */
const LAYERS = {
  core: { values: [] },
  runtime: { values: ['core'] },
  git: { values: ['core', 'runtime'] },
  db: { values: ['core', 'runtime'] },
  monorepo: { values: BELOW_MONOREPO },
  activities: { values: [...BELOW_MONOREPO, 'monorepo'] },
  workflows: { values: ['core'], types: ['activities'] },
  worker: { values: ['core', 'runtime', 'monorepo', 'activities'] },
  gateway: { values: [...BELOW_MONOREPO, 'monorepo', 'mcp'], types: ['client'] },
  client: { values: ['core'] },
  mcp: { values: ['core', 'client'] },
  runner: { values: ['core', 'runtime', 'client'] },
  web: { values: ['client'] },
};
const FOLDERS = [...Object.keys(LAYERS), 'cli', 'bench', 'test'];

/** The folders of monorepo/, from the bottom up. Each imports only those before it. */
const INSIDE_MONOREPO = [
  ...['operations', 'views', 'scopes', 'queue', 'policy', 'secrets'],
  ...['reads', 'tokens', 'lfs', 'push', 'import', 'mounts', 'tags', 'branches', 'proposals', 'moves', 'worktrees'],
  ...['events', 'trains', 'storage', 'purge', 'upkeep', 'health'],
];
const zones = readdirSync('monorepo', { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => {
    if (!INSIDE_MONOREPO.includes(name)) throw new Error(`monorepo/${name} needs a place in INSIDE_MONOREPO`);
    const except = ['monorepo.ts', ...INSIDE_MONOREPO.slice(0, INSIDE_MONOREPO.indexOf(name) + 1)];
    return { target: `monorepo/${name}`, from: 'monorepo', except, message: 'It lies in a higher layer.' };
  });

const SPAWNING = { regex: '^node:child_process$|^simple-git$', message: 'Only git/, runner/ and cli/ start programs.' };
const FURTHER_RULES = {
  core: [{ regex: '^(?!\\.|zod$|node:(crypto|util)$)', message: 'core/ does no I/O.' }],
  workflows: [
    { regex: '^(?!\\.|@temporalio/workflow$)', message: 'Workflows are deterministic.' },
    { regex: '^\\.\\./core/(?!operations$)', allowTypeImports: true, message: 'Workflows run only core/operations.' },
  ],
  client: [
    { regex: '^(?!\\.)', message: 'client/ runs on fetch alone.' },
    {
      regex: '^\\.\\./core/(?!refusal(-codes)?$|user-error$)',
      allowTypeImports: true,
      message: 'client/ loads no schemas.',
    },
  ],
  git: [],
  runner: [],
};

function layerRules(folder, { values, types = [] }) {
  const patterns = FOLDERS.filter((other) => other !== folder && !values.includes(other)).map((other) => ({
    regex: `^(\\.\\./)+${other}(/|$)`,
    allowTypeImports: types.includes(other),
    message: `${folder}/ may not import ${other}/.`,
  }));
  patterns.push(...(FURTHER_RULES[folder] ?? [SPAWNING]));
  return { files: [`${folder}/**`], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

export default ts.config(
  { ignores: ['dist', '.trunkline'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: ['test/**'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts', '.tsx'],
      'import-x/resolver-next': [createNodeResolver({ extensions: ['.ts', '.tsx'] })],
    },
    rules: {
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      'import-x/no-restricted-paths': ['error', { zones }],
      '@typescript-eslint/consistent-type-imports': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      'max-lines-per-function': ['error', { max: 70, skipBlankLines: true, skipComments: true }],
    },
  },
  { files: ['test/**/*.{ts,mjs}'], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
  {
    files: ['web/**'],
    extends: [reactHooks.configs['recommended-latest']],
    rules: { 'react-hooks/exhaustive-deps': 'error' },
  },
  { files: ['core/**'], rules: { 'no-restricted-globals': ['error', 'process', 'fetch'] } },
  ...Object.entries(LAYERS).map(([folder, layer]) => layerRules(folder, layer)),
);
