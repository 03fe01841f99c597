import { rolloutRequests } from "../../support/rollout-requests.ts";
import { atMost } from "../figures.ts";

export async function fleet() {
  const grow = async (options, small, large) => ({
    [small]: await rolloutRequests(small, options),
    [large]: await rolloutRequests(large, options),
  });
  const together = await grow({}, 100, 1000);
  const oneByOne = await grow({ staggered: true }, 50, 500);
  return {
    figures: { together, oneByOne },
    checks: [
      atMost("1,000 ÷ 100 clusters that finish together", together[1000] / together[100], 12),
      atMost("500 ÷ 50 that finish one by one", oneByOne[500] / oneByOne[50], 12),
    ],
  };
}
