import type { ComponentChildren, VNode } from "preact";
import { Badge, type State } from "./parts.tsx";

/** One object's status. `facts` go beside its state, and `children` at the far end. */
export const Summary = ({
  state,
  reason,
  message,
  facts,
  children,
}: {
  state: State;
  reason: string;
  message: string;
  facts: ComponentChildren;
  children?: ComponentChildren;
}): VNode => (
  <div class="card summary">
    <div>
      <p class="counts">
        <Badge state={state} reason={reason} />
        {facts}
      </p>
      <p>{message}</p>
    </div>
    {children}
  </div>
);

export const Fact = ({ name, value }: { name: string; value: string | undefined }): VNode | null =>
  value ? (
    <span>
      <span class="quiet">{name}</span> <code>{value}</code>
    </span>
  ) : null;
