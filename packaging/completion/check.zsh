# Usage: zsh -f check.zsh FOLDER
# Types into an interactive zsh that has the completions of that folder, and sees what Tab makes of it.
zmodload zsh/zpty
zpty shell timeout --foreground 60 zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; nyala() { [[ \$1 == help ]] && command nyala \"\$@\" || print \"got \$* .\" }"
zpty -w shell $'nyala clu\tst\t--form\t'
zpty -w shell $'nyala serve --flush_threshold_s\t5'
zpty -w shell exit
screen=$(zpty -r shell)
[[ $screen == *'got cluster status --format .'*'got serve --flush_threshold_secs=5 .'* ]]
