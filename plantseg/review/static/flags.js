// An image's verdict and flags, with the controls that set and clear those.

import { byId, chip, element, words } from "./dom.js";

export function showFlags({ state, flags, free_flags: free }, onChange) {
  const shown = flags.map((flag) => {
    const made = chip("flag", words(flag));
    const clear = { ariaLabel: `Clear ${words(flag)}`, onclick: () => onChange(flag, false) };
    if (free.includes(flag)) made.append(element("button", clear, "×"));
    return made;
  });
  const absent = free.filter((flag) => !flags.includes(flag));
  const menu = element(
    "select",
    { ariaLabel: "Set a flag", hidden: !absent.length, onchange: () => onChange(menu.value, true) },
    new Option("Flag…", ""),
    ...absent.map((flag) => new Option(words(flag), flag)),
  );
  const verdict = state === "unreviewed" ? chip("", "To review") : chip(state, words(state));
  byId("badges").replaceChildren(verdict, ...shown, menu);
}
