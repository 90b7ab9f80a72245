import type { Clone } from '../../support';
import { TEN_LINES } from '../support';

export const MOST_WORKS = 8;
export const FIRST_FILES = Object.fromEntries(Array.from({ length: MOST_WORKS }, (_, n) => [`w${n}`, TEN_LINES]));

/** The versions that a patch adds. */
export const versionsIn = (patch: string) => [...patch.matchAll(/^\+(w\d+v\d+)$/gm)].map(([, version]) => version);

interface Work {
  name: string;
  version: number;
  commit?: string;
}

export const versionOf = ({ name, version }: Work) => `${name}v${version}`;

/** A branch of commits that have not landed. Each is one piece of work, which is the last line of its own file. */
export class Author {
  works: Work[] = [];
  private started = 0;
  private seconds = 1_600_000_000;

  constructor(
    readonly clone: Clone,
    private base: string,
  ) {}

  get canStart() {
    return this.works.length < 3 && this.started < MOST_WORKS;
  }

  start() {
    return this.rewriteFrom(this.works.push({ name: `w${this.started++}`, version: 1 }) - 1);
  }

  async rebase() {
    await this.clone.git('fetch', '--quiet', 'origin', 'main');
    this.base = await this.clone.head('FETCH_HEAD');
    await this.rewriteFrom(0);
  }

  /** Makes the commits again from this one up, keeping their author dates as an amend or a rebase does. */
  async rewriteFrom(index: number) {
    const { clone, works } = this;
    await clone.git('checkout', '--quiet', '--detach', works[index - 1]?.commit ?? this.base);
    for (const work of works.slice(index)) {
      clone.write({
        [work.name]: (await clone.git('show', `HEAD:${work.name}`)).replace(/.*$/, `${versionOf(work)}\n`),
      });
      const env = {
        GIT_AUTHOR_DATE: `${1_500_000_000 + Number(work.name.slice(1))} +0000`,
        GIT_COMMITTER_DATE: `${this.seconds++} +0000`,
      };
      await clone.run(['commit', '--quiet', '--all', '--message', `${work.name} in ${clone.dir}`], { env });
      work.commit = await clone.head();
    }
  }

  /** Goes on without pulling if just its lowest commits landed, as an agent does. */
  async forget(landed: Set<string>, commitsOnMain: string[]) {
    while (commitsOnMain.includes(this.works[0]?.commit)) this.base = this.works.shift().commit;
    const left = this.works.filter(({ name }) => ![...landed].some((version) => version.startsWith(`${name}v`)));
    if (left.length === this.works.length) return;
    this.works = left;
    await this.rebase();
  }
}
