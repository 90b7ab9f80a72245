import type { z } from 'zod';

/** Each issue as "key: what it takes". */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.flatMap((issue) => {
    const keyOf = (...more: string[]): string => [...issue.path.map(String), ...more].join('.');
    if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => `${keyOf(key)}: unknown key`);
    return [issue.path.length > 0 ? `${keyOf()}: ${issue.message}` : issue.message];
  });
}

/** The first few issues, as the message of a refusal. */
export function sumUpIssues(error: z.ZodError): string {
  return `${describeIssues(error).slice(0, 10).join('; ')}.`;
}
