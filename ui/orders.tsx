import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Offer } from "../shared/operations/overview/details.ts";
import { ask } from "./server.ts";

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

type Target = { path: string; name: string; revision?: string; step: string };

/** The confirmation dialog. It keeps the target as it was when opened, so the server refuses an out-of-date order. */
function Question({ offer, target, onEnd }: { offer: Offer; target: Target; onEnd: (said?: string) => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [sending, setSending] = useState<{ error?: string }>();
  // A plain effect runs only after the next paint, and a key that is pressed before it would miss the dialog.
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const confirm = (): void => {
    setSending({});
    ask(target.path, { verb: offer.verb, step: target.step }).then(
      ({ text }) => dialog.current?.close(JSON.parse(text).said),
      (error: Error) => setSending({ error: error.message }),
    );
  };
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={(event) => onEnd(event.currentTarget.returnValue)}>
      <h2 id="question">
        {capitalized(offer.verb)} {target.name}?
      </h2>
      <dl>
        <dt>Revision</dt>
        <dd>
          <code>{target.revision ?? "none yet"}</code>
        </dd>
        <dt>Effect</dt>
        <dd>{capitalized(offer.effect)}.</dd>
        <dt>The same as</dt>
        <dd>
          <code class="command">{offer.command}</code>
        </dd>
      </dl>
      {sending?.error && (
        <p class="alert" role="alert">
          {capitalized(sending.error)}.
        </p>
      )}
      <div class="buttons">
        <button type="button" onClick={() => dialog.current?.close("")}>
          Cancel
        </button>
        <button
          type="button"
          class={["abort", "skip gates"].includes(offer.verb) ? "danger" : "primary"}
          disabled={sending !== undefined}
          onClick={confirm}
        >
          {capitalized(offer.verb)}
        </button>
      </div>
    </dialog>
  );
}

export function Orders({ offers, ...target }: Target & { offers: Offer[] }): VNode {
  const [asked, setAsked] = useState<{ offer: Offer; target: Target }>();
  const [done, setDone] = useState<{ said?: string; step: string }>();
  const onEnd = (said?: string): void => {
    setDone(asked && { said, step: asked.target.step });
    // A dialog's close event comes a frame late, so leave a newer dialog open.
    setAsked((open) => (open === asked ? undefined : open));
  };
  return (
    <div class="buttons">
      <span class="quiet" role="status">
        {done?.said && done.step === target.step && `Done: ${done.said}.`}
      </span>
      {offers.map((offer) => (
        <button
          key={offer.verb}
          type="button"
          class={offer.verb === "promote" ? "primary" : undefined}
          onClick={() => setAsked({ offer, target })}
        >
          {capitalized(offer.verb)}…
        </button>
      ))}
      {asked && <Question key={asked} {...asked} onEnd={onEnd} />}
    </div>
  );
}
