# Completes the words of nyala's command line. The program itself lists them; with none, fish offers paths.
function __nyala_words
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --current-token)
    set -l offers (command $words[1] help --complete $words[2..] "$typed" 2>/dev/null)
    set -q offers[1]; and printf '%s\n' $offers
end
complete --command nyala --condition '__nyala_words >/dev/null' --no-files --arguments '(__nyala_words)'
