# Usage: zsh complete.zsh FOLDER LINE...
# Types each line and a tab into a zsh that has FOLDER's completions, and prints what it becomes.
zmodload zsh/zpty
zpty typist "TERM=dumb zsh -f -i"
zpty -w typist "fpath=($1 \$fpath); autoload compinit; compinit -D -u"
zpty -w typist 'show() { print "<$((1 + 1))>$BUFFER<$((1 + 2))>"; BUFFER= }; zle -N show'
zpty -w typist 'bindkey -e; bindkey "^T" show; print ready$((1 + 1))'
zpty -r typist screen '*ready2*'
for line in ${@:2}; do
    zpty -w -n typist $line$'\t\C-T'
    zpty -r typist screen '*<3>*'
    print -r -- ${${screen##*<2>}%%<3>*}
done
zpty -d typist
