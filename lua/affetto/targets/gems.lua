--- The nine emotions of the Geneva Emotional Music Scale (GEMS), as Emotify names and orders them.
return {
  "amazement",
  "solemnity",
  "tenderness",
  "nostalgia",
  "calmness",
  "power",
  "joyful_activation",
  "tension",
  "sadness",
}
