# Sets $file to where sshd first looks for the keys of $user, and $home to that user's home.
home=$(getent passwd "$user" | cut -d : -f 6)
settings=$(sshd -T -C "user=$user,host=localhost,addr=127.0.0.1,laddr=127.0.0.1,lport=22")
pattern=$(echo "$settings" | sed -n 's/^authorizedkeysfile \([^ ]*\).*/\1/p')
file=$(echo "$pattern" | sed "s|%h|$home|g; s|%u|$user|g; s|%U|$(id -u "$user")|g; s|%%|%|g")
case $file in
    none | "") file= ;;
    /*) ;;
    *) file=$home/$file ;;
esac
