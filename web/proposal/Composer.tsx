import { useEffect, useRef, type ReactNode } from 'react';
import { api, useAction } from '../data/api';
import { submitOnControlEnter } from '../ui/keys';
import { Failed } from '../ui/states';
import { keyOfPlace, useDraft, type Place } from './drafts';

let wanted: string | undefined;
const requests = new EventTarget();

/** Focuses the composer for this place, now or when it appears. One that only scrolls back into view takes no focus. */
export function focusComposer(place: Place): void {
  wanted = keyOfPlace(place);
  requests.dispatchEvent(new Event('focus'));
}

interface ComposerProps {
  id: number;
  place: Place;
  label: string;
  onFocus?: () => void;
  /** Called once the comment has been sent or given up. */
  onClose?: () => void;
}

export function Composer({ id, place, label, onFocus, onClose }: ComposerProps): ReactNode {
  const [text, setText] = useDraft(id, place);
  const field = useRef<HTMLTextAreaElement>(null);
  const close = (): void => {
    setText('');
    field.current?.closest<HTMLElement>('[tabindex]')?.focus({ preventScroll: true });
    field.current?.blur();
    onClose?.();
  };
  const send = useAction(async () => {
    await api.call('POST /proposals/:id/comments', { params: { id }, body: { ...place, body: text } });
    close();
  });
  const key = keyOfPlace(place);
  useEffect(() => {
    const focus = (): void => {
      if (wanted !== key) return;
      wanted = undefined;
      field.current?.focus();
    };
    focus();
    requests.addEventListener('focus', focus);
    return () => requests.removeEventListener('focus', focus);
  }, [key]);
  const isSending = send.isPending && text !== '';
  return (
    <form
      className="composer stack"
      onKeyDown={submitOnControlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (text.trim() && !isSending) send.mutate();
      }}
    >
      <textarea
        ref={field}
        aria-label={label}
        placeholder={label}
        value={text}
        readOnly={isSending}
        onFocus={onFocus}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={(event) => event.key === 'Escape' && !text && close()}
      />
      <Failed error={send.error} />
      <div className="row end">
        <span className="grow small muted">{text && 'Kept in this browser until you send it.'}</span>
        {(text || onClose) && (
          <button type="button" onClick={close}>
            {text ? 'Discard' : 'Cancel'}
          </button>
        )}
        <button className="primary" disabled={!text.trim() || isSending}>
          Send
        </button>
      </div>
    </form>
  );
}
