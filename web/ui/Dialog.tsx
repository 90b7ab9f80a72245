import { useId, useLayoutEffect, useRef, useState, useSyncExternalStore, type ReactNode } from 'react';
import { useAction } from '../data/api';
import { Icon } from './Icon';
import { Failed } from './states';

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

/** Open for as long as it is rendered. The focus starts on `data-focus`, and goes back to where it was. */
export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('[data-focus]')?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} aria-labelledby={id} onCancel={onClose}>
      <header className="row">
        <h2 id={id} className="grow">
          {title}
        </h2>
        <button type="button" className="quiet" aria-label="Dismiss" onClick={onClose}>
          <Icon name="cross" />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface ConfirmProps {
  label: string;
  question: string;
  action: () => Promise<unknown>;
  className?: string;
  /** What will happen. */
  children?: ReactNode;
}

/** A button that asks before it writes, and shows a refusal in place. */
export function Confirm({ label, question, action, className, children }: ConfirmProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { mutate, reset, isPending, error } = useAction(action);
  const close = (): void => {
    setOpen(false);
    reset();
  };
  return (
    <>
      <button type="button" className={className} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={question} onClose={close}>
          {children}
          <Failed error={error} />
          <footer className="row end">
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button className="primary" disabled={isPending} onClick={() => mutate(undefined, { onSuccess: close })}>
              {label}
            </button>
          </footer>
        </Dialog>
      )}
    </>
  );
}

const TOAST_MS = 4000;
const toasts = new EventTarget();
let [message, timer] = ['', 0];

/** Says briefly that something was done. */
export function toast(text: string): void {
  message = text;
  clearTimeout(timer);
  if (text) timer = window.setTimeout(() => toast(''), TOAST_MS);
  toasts.dispatchEvent(new Event('change'));
}

function subscribe(listener: () => void): () => void {
  toasts.addEventListener('change', listener);
  return () => toasts.removeEventListener('change', listener);
}

export function Toast(): ReactNode {
  return (
    <div className="toast" aria-live="polite">
      {useSyncExternalStore(subscribe, () => message)}
    </div>
  );
}
