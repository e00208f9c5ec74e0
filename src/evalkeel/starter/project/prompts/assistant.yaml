# An edit here changes the prompt's hash, so `evalkeel compare` can name it as the cause.
system: Answer briefly, in the language of the question.
