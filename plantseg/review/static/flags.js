// An image's verdict, and the flags of an image or a plot with the controls that set and clear them.

import { byId, chip, element, words } from "./dom.js";

export function showFlags({ state, flags, free_flags: free }, onChange) {
  const verdict = state === "unreviewed" ? chip("", "To review") : chip(state, words(state));
  byId("badges").replaceChildren(verdict, ...flagControls(flags, free, onChange));
}

export function flagControls(flags, free, onChange) {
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
  return [...shown, menu];
}
