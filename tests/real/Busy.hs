-- Haskell code, and calls from it into C for large numbers and for collections.
import qualified Data.Map as Map
import System.IO

count :: Int -> Integer
count n = sum (Map.elems (Map.fromListWith (+) [(i `mod` 5000, toInteger i ^ 20) | i <- [1 .. n]]))

main :: IO ()
main = do
  putStrLn "ready" >> hFlush stdout
  mapM_ (\n -> count n `seq` return ()) (cycle [20000 .. 30000])
