import type { VNode } from "preact";
import type { GateRow } from "../shared/operations/gates.ts";
import { Badge, Section, type State, Table, Time, useFirst } from "./parts.tsx";

const STATES: Record<GateRow["state"], State> = { Failed: "failed", Measuring: "progressing", Passed: "ready" };

export function Gates({ gates }: { gates: GateRow[] }): VNode | null {
  const rank = ({ state }: GateRow): number => Object.keys(STATES).indexOf(state);
  const [shown, more] = useFirst(
    gates.toSorted((left, right) => rank(left) - rank(right)),
    12,
  );
  if (gates.length === 0) return null;
  return (
    <Section title="Gates">
      <Table columns={["State", "Gate", "Check", "Value", "Bounds", "Measurements", "Last", "Note"]}>
        {shown.map((row) => (
          <tr key={[row.cluster, row.gate, row.check].join()}>
            <td>
              <Badge state={STATES[row.state]} reason={row.state} />
            </td>
            <td class="name">
              {row.gate} <span class="quiet">{row.cluster}</span>
            </td>
            <td class="name">{row.check}</td>
            <td>
              <code>{row.value ?? "–"}</code>
            </td>
            <td class="name">
              <code>{row.bounds}</code>
            </td>
            <td class="name">
              {row.passed} of {row.count} passed{row.failed > 0 && `, ${row.failed} failed`}
            </td>
            <td class="name">
              <Time at={row.measuredAt} />
            </td>
            <td>{row.message}</td>
          </tr>
        ))}
      </Table>
      {more}
    </Section>
  );
}
