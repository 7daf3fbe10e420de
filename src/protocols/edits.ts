// What a model is told with the result of a call that an approver edited.

/** It would otherwise take the result for that of the call which it made. */
export const editNotice = (argumentText: string): string =>
  `An approver edited this call. It ran with these arguments: ${argumentText}`;
