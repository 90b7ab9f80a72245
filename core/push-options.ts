import { refusal, type Refusal } from './refusal';
import { oneLine } from './text';

/** What `git push -o` can ask for. */
export interface PushOptions {
  draft?: true;
  wait?: true;
  proposal?: number;
  fence?: number;
}

const USAGE: Record<keyof PushOptions, string> = {
  draft: 'draft',
  wait: 'wait',
  proposal: 'proposal=<id>',
  fence: 'fence=<token>',
};

/** An option that would be ignored is refused: whoever mistypes `draft` must not find the change landed. */
export function parsePushOptions(given: string[], allowed: (keyof PushOptions)[]): PushOptions | Refusal {
  const options: PushOptions = {};
  for (const option of given) {
    const [, flag, key, number] = /^(?:(draft|wait)|(proposal|fence)=(\d{1,15}))$/.exec(option) ?? [];
    const name = allowed.find((candidate) => candidate === (flag ?? key));
    if (!name) {
      return refusal(
        'INVALID_OPTION',
        `This push cannot take the option "${oneLine(option).slice(0, 100)}".`,
        `It takes: ${allowed.map((candidate) => USAGE[candidate]).join(', ') || 'no options'}`,
      );
    }
    Object.assign(options, { [name]: flag ? true : Number(number) });
  }
  return options;
}
