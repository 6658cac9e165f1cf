while read -r word rest; do
    case $word in cornered) echo ready ;; legal) last=${rest##*,} ;; go) echo "action $last" ;; esac
done
