import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { signIn } from '../data/session';
import icon from '../icon.svg';
import { Failed } from '../ui/states';
import { Command, useTitle } from '../ui/text';

export function SignIn({ hasEnded, linkError }: { hasEnded: boolean; linkError?: Error }): ReactNode {
  const [secret, setSecret] = useState('');
  const { mutate, error, isPending } = useMutation({ mutationFn: () => signIn(secret), gcTime: 0 });
  useTitle('Sign in');
  return (
    <main className="sign-in stack">
      <img src={icon} alt="" width={40} height={40} />
      <h1>Sign in to Trunkline</h1>
      {hasEnded && <p className="notice warn">Your session has ended. Anything that you were writing is kept.</p>}
      <form
        className="card padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <label className="field">
          Token
          <input
            type="password"
            autoComplete="off"
            autoFocus
            required
            value={secret}
            onChange={({ target }) => setSecret(target.value)}
          />
        </label>
        <Failed error={error ?? linkError} />
        <button className="primary" disabled={isPending}>
          Sign in
        </button>
      </form>
      <p className="muted">Or get a link that signs you in, from a terminal:</p>
      <Command text="trunkline open" />
    </main>
  );
}
